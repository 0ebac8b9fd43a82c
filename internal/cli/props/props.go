// Package props holds the KEY=VALUE properties that a tool is given in a file and on its command line. A Set notes which
// keys were read, so that the tool can name those that it does not honour.
package props

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/base/textfile"
	"github.com/weirmq/weir/internal/cli/command"
)

type entry struct {
	value    string
	origin   string // "FILE: line N", or empty for the command line
	honoured bool
	fault    error // of a reference to a provider
}

// Set is a set of properties. Its getters return the fallback for a bad value, and Err then reports it.
type Set struct {
	entries map[string]*entry
	err     error
}

// Load reads the properties file at path, unless path is empty, and then KEY=VALUE pairs, which override it.
func Load(path string, pairs []string) (*Set, error) {
	set := &Set{entries: map[string]*entry{}}
	if path != "" {
		text, err := command.ReadText(path)
		if err != nil {
			return nil, err
		}
		properties, err := textfile.ParseProperties(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		for _, property := range properties {
			set.entries[property.Key] = &entry{value: property.Value, origin: path + ": " + property.Place()}
		}
	}
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		key = strings.TrimSpace(key)
		if !found || key == "" {
			return nil, command.Usagef("%q is not a property; write KEY=VALUE", pair)
		}
		set.Put(key, value)
	}
	return set, nil
}

// Put sets key as if it were on the command line.
func (s *Set) Put(key, value string) { s.entries[key] = &entry{value: value} }

// Keys returns every key, sorted.
func (s *Set) Keys() []string { return slices.Sorted(maps.Keys(s.entries)) }

// Has reports whether key is set, without counting it as honoured.
func (s *Set) Has(key string) bool { return s.entries[key] != nil }

// Peek returns key's value, or "", without counting it as honoured.
func (s *Set) Peek(key string) string {
	if found := s.entries[key]; found != nil {
		return found.value
	}
	return ""
}

// Unread returns the keys that no getter was asked for, sorted.
func (s *Set) Unread() []string {
	return slices.DeleteFunc(s.Keys(), func(key string) bool { return s.entries[key].honoured })
}

// Err returns the first bad value that was met.
func (s *Set) Err() error { return s.err }

// Fail records that key's value cannot be used. The value is not added to the problem, because it may be a secret.
func (s *Set) Fail(key, problem string, values ...any) {
	if s.err != nil {
		return
	}
	problem = fmt.Sprintf(problem, values...)
	switch found := s.entries[key]; {
	case found == nil:
		s.err = fmt.Errorf("%s %s", key, problem)
	case found.origin == "":
		s.err = command.Usagef("%s %s", key, problem)
	default:
		s.err = fmt.Errorf("%s: %s %s", found.origin, key, problem)
	}
}

// Text returns key's value exactly as given.
func (s *Set) Text(key, fallback string) string {
	found := s.entries[key]
	if found == nil {
		return fallback
	}
	found.honoured = true
	if found.fault != nil {
		s.Fail(key, "%v", found.fault)
	}
	return found.value
}

// Choice returns the one of choices that key's value names, in any letter case. The first choice is the fallback.
func (s *Set) Choice(key string, choices ...string) string {
	value := strings.TrimSpace(s.Text(key, choices[0]))
	for _, choice := range choices {
		if strings.EqualFold(value, choice) {
			return choice
		}
	}
	s.Fail(key, "is %q; use one of %s", value, strings.Join(choices, ", "))
	return choices[0]
}

// Bool returns key's value, which must be true or false.
func (s *Set) Bool(key string, fallback bool) bool {
	return s.Choice(key, strconv.FormatBool(fallback), strconv.FormatBool(!fallback)) == "true"
}

// Int returns key's value, which must be a whole number from lowest to highest.
func (s *Set) Int(key string, fallback, lowest, highest int) int {
	if !s.Has(key) {
		return fallback
	}
	value := strings.TrimSpace(s.Text(key, ""))
	number, err := strconv.Atoi(value)
	if err != nil || number < lowest || number > highest {
		s.Fail(key, "is %q; use a whole number from %d to %d", value, lowest, highest)
		return fallback
	}
	return number
}

// Millis returns key's value, which must be a count of milliseconds no lower than lowest.
func (s *Set) Millis(key string, fallback, lowest time.Duration) time.Duration {
	return time.Duration(s.Int(key, int(fallback.Milliseconds()), int(lowest.Milliseconds()), 1<<31-1)) * time.Millisecond
}
