package certname

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Rules is a value of ssl.principal.mapping.rules. The first rule that matches a whole subject decides.
type Rules []rule

type rule struct {
	whole, pattern *regexp.Regexp // nil for DEFAULT, which keeps the subject
	template       string
	letterCase     string // L, U or empty
}

var (
	nextRule = regexp.MustCompile(`^(?:DEFAULT|RULE:((?:\\.|[^\\/])*)/((?:\\.|[^\\/])*)/([LU]?))\s*(?:,|$)`)
	// special finds what has a meaning in a Java replacement.
	special = regexp.MustCompile(`\\.|\$(?:\d+|\{\w+\})?`)
)

// ParseRules reads DEFAULT and RULE:PATTERN/REPLACEMENT/[L|U], separated by commas. Its error completes "The value ...".
func ParseRules(text string) (Rules, error) {
	var rules Rules
	for {
		text = strings.TrimLeft(text, ", \t\r\n")
		if text == "" {
			return rules, nil
		}
		fields := nextRule.FindStringSubmatch(text)
		if fields == nil {
			return nil, fmt.Errorf("must list DEFAULT or RULE:PATTERN/REPLACEMENT/[L|U] from %.40q on", text)
		}
		text = text[len(fields[0]):]
		if strings.HasPrefix(fields[0], "DEFAULT") {
			rules = append(rules, rule{})
			continue
		}
		pattern, err := regexp.Compile(fields[1])
		var whole *regexp.Regexp
		if err == nil {
			whole, err = regexp.Compile("^(?:" + fields[1] + ")$")
		}
		if err != nil {
			return nil, fmt.Errorf("must have patterns in RE2's syntax, which has no lookaround (%w)", err)
		}
		rules = append(rules, rule{whole, pattern, template(fields[2], pattern.NumSubexp()), fields[3]})
	}
}

// template rewrites a Java replacement for Go, where $1x would name the group "1x".
func template(replacement string, groups int) string {
	return special.ReplaceAllStringFunc(replacement, func(found string) string {
		switch {
		case found[0] == '\\':
			return strings.ReplaceAll(found[1:], "$", "$$")
		case strings.HasPrefix(found, "${"):
			return found
		}
		// Java takes as many digits as still name a group, and Kafka keeps as text a reference to none.
		for end := len(found); end > 1; end-- {
			if group, err := strconv.Atoi(found[1:end]); err == nil && group <= groups {
				return "${" + strconv.Itoa(group) + "}" + found[end:]
			}
		}
		return "$" + found
	})
}

// User returns the name for a subject.
func (rules Rules) User(subject string) (string, error) {
	for _, r := range rules {
		if r.whole == nil {
			return subject, nil
		}
		if !r.whole.MatchString(subject) {
			continue
		}
		switch name := r.pattern.ReplaceAllString(subject, r.template); r.letterCase {
		case "L":
			return strings.ToLower(name), nil
		case "U":
			return strings.ToUpper(name), nil
		default:
			return name, nil
		}
	}
	return "", fmt.Errorf("no rule of ssl.principal.mapping.rules matches %.300q; add one, or end them with DEFAULT", subject)
}
