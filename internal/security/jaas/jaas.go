// Package jaas reads Java's login configuration, in which Kafka's brokers and clients keep their passwords: the value of
// sasl.jaas.config, and the file that -Djava.security.auth.login.config names. No error quotes an option's value.
package jaas

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Module is one login module: CLASS required NAME="VALUE" ...;
type Module struct {
	Class   string
	Options map[string]string
}

// ParseModules reads the value of sasl.jaas.config.
func ParseModules(text string) ([]Module, error) {
	p := &parser{text: text}
	p.advance()
	var modules []Module
	for p.token != "" && p.err == nil {
		modules = append(modules, p.module())
	}
	return modules, p.err
}

// ParseFile reads a login configuration file, and returns the modules of each section, such as KafkaClient or KafkaServer.
func ParseFile(text string) (map[string][]Module, error) {
	p := &parser{text: text}
	p.advance()
	sections := map[string][]Module{}
	for p.token != "" && p.err == nil {
		name := p.word("a section's name, such as KafkaClient")
		p.expect("{", "after the section's name")
		for p.token != "}" && p.err == nil {
			sections[name] = append(sections[name], p.module())
		}
		p.advance()
		p.expect(";", "after the section's closing brace")
	}
	return sections, p.err
}

// FileIn returns the path that a JVM's options, such as those in KAFKA_OPTS, give for the login configuration, or "".
func FileIn(javaOptions string) string {
	var path string
	for option := range strings.FieldsSeq(javaOptions) {
		value, found := strings.CutPrefix(strings.Trim(option, `"'`), "-Djava.security.auth.login.config=")
		if found {
			// A second "=" tells Java to read no other file, and the value may be a URL.
			path = strings.Trim(strings.TrimPrefix(value, "="), `"'`)
			path = strings.TrimPrefix(strings.TrimPrefix(path, "file://"), "file:")
		}
	}
	return path
}

var (
	blankPattern  = regexp.MustCompile(`^(?:\s+|//.*|(?s:/\*.*?\*/))*`)
	tokenPattern  = regexp.MustCompile(`^(?:[{};=]|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[^\s{};="']+)`)
	escapePattern = regexp.MustCompile(`\\(?:[0-3][0-7]{2}|[0-7]{1,2}|.)`)
	controlFlags  = []string{"required", "requisite", "sufficient", "optional"}
)

// parser keeps its first error, and from then on has no more tokens.
type parser struct {
	text       string
	start, end int // of token
	token      string
	err        error
}

func (p *parser) advance() {
	if p.err != nil {
		return
	}
	p.start = p.end + len(blankPattern.FindString(p.text[p.end:]))
	p.token = tokenPattern.FindString(p.text[p.start:])
	p.end = p.start + len(p.token)
	if p.token == "" && p.start < len(p.text) {
		p.fail("a closing quote")
	}
}

func (p *parser) fail(wanted string) {
	if p.err == nil {
		p.err = fmt.Errorf("line %d: expected %s", 1+strings.Count(p.text[:p.start], "\n"), wanted)
	}
	p.token = ""
}

func (p *parser) expect(token, where string) {
	if p.token != token {
		p.fail(fmt.Sprintf("%q %s", token, where))
	}
	p.advance()
}

// word takes a bare or quoted word.
func (p *parser) word(wanted string) string {
	word := p.token
	if word == "" || strings.Contains("{};=", word) {
		p.fail(wanted)
		return ""
	}
	p.advance()
	if word[0] != '"' && word[0] != '\'' {
		return word
	}
	return escapePattern.ReplaceAllStringFunc(word[1:len(word)-1], unescape)
}

// unescape follows Java's StreamTokenizer, in which a backslash before any other character is dropped.
func unescape(escape string) string {
	if code, err := strconv.ParseUint(escape[1:], 8, 8); err == nil {
		return string(rune(code))
	}
	if i := strings.Index("abfnrtv", escape[1:]); i >= 0 {
		return "\a\b\f\n\r\t\v"[i : i+1]
	}
	return escape[1:]
}

func (p *parser) module() Module {
	m := Module{Class: p.word("a login module's class"), Options: map[string]string{}}
	if !slices.Contains(controlFlags, strings.ToLower(p.token)) {
		p.fail(`"required" after the login module's class`)
	}
	p.advance()
	for p.token != ";" && p.err == nil {
		name := p.word(`NAME="VALUE", or ";" after the last option`)
		p.expect("=", "after an option's name")
		m.Options[name] = p.word("an option's value")
	}
	p.advance()
	return m
}
