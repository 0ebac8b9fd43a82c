package scenario

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	maxProblems = 10
	maxGuesses  = 100
)

// problems collects mistakes. A place is a path such as "/actors/0/type".
type problems struct {
	file  string
	lines map[string]int // nil for a scenario that was not read from a file
	found []error
	// guesses counts the searches for a nearest name, which aliases could make slow.
	guesses int
}

func under(at string, child any) string { return fmt.Sprint(at, "/", child) }

// last names a place for a message.
func last(at string) string {
	cut := strings.LastIndex(at, "/")
	if cut < 0 {
		return "a scenario"
	} else if index, err := strconv.Atoi(at[cut+1:]); err == nil {
		return fmt.Sprintf("item %d of %s", index+1, last(at[:cut]))
	}
	return at[cut+1:]
}

func (p *problems) add(at, format string, values ...any) {
	if p.lines == nil {
		p.keep(fmt.Errorf("%s: %s", strings.TrimPrefix(at, "/"), fmt.Sprintf(format, values...)))
		return
	}
	for p.lines[at] == 0 && at != "" {
		at = at[:strings.LastIndex(at, "/")]
	}
	p.atLine(p.lines[at], format, values...)
}

func (p *problems) atLine(line int, format string, values ...any) {
	p.keep(fmt.Errorf("%s line %d: %s", p.file, line, fmt.Sprintf(format, values...)))
}

func (p *problems) keep(err error) {
	if len(p.found) < maxProblems && !slices.ContainsFunc(p.found, func(other error) bool { return other.Error() == err.Error() }) {
		p.found = append(p.found, err)
	}
}

func (p *problems) err() error { return errors.Join(p.found...) }

func (p *problems) unknown(at, kind, name string, valid []string) {
	p.guesses++
	if p.guesses <= maxGuesses {
		p.add(at, "%v", Unknown(kind, name, valid))
	}
}

// oneOf reports whether name is valid, and complains if it is not.
func (p *problems) oneOf(at, kind, name string, valid []string) bool {
	if !slices.Contains(valid, name) {
		p.unknown(at, kind, name, valid)
		return false
	}
	return true
}

// Unknown is the error for a name that is not among the valid ones. It offers the nearest.
func Unknown(kind, name string, valid []string) error {
	const maxComparedBytes = 250
	if len(valid) == 0 {
		return fmt.Errorf("there is no %s %q, nor any other", kind, name)
	} else if name == "" {
		return fmt.Errorf("the %s is missing; name one, such as %s", kind, valid[0])
	}
	name = name[:min(len(name), maxComparedBytes)]
	distance := func(other string) int {
		return levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(other))
	}
	nearest := slices.MinFunc(valid, func(a, b string) int { return distance(a) - distance(b) })
	return fmt.Errorf("there is no %s %q; the nearest is %s", kind, name, nearest)
}

func names[T any](list []T, name func(T) string) []string {
	all := make([]string, len(list))
	for i, item := range list {
		all[i] = name(item)
	}
	return all
}
