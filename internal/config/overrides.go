package config

import (
	"iter"
	"slices"
	"strings"
)

// Overrides is one immutable layer of settings, by name. The zero value is empty.
// Its entries are sorted by name, each name once, and are copied on every change, so layers may share them.
type Overrides struct{ entries []override }

type override struct {
	name, text string
	// definition is nil for an entry that this version cannot use. Such an entry is
	// kept, so that it can be seen and deleted.
	definition *Definition
	value      any
}

func (o Overrides) search(name string) (int, bool) {
	return slices.BinarySearchFunc(o.entries, name, func(e override, name string) int { return strings.Compare(e.name, name) })
}

// With returns o with one setting of the scope added or replaced. It refuses nothing: see [Check].
func (o Overrides) With(scope Scope, name, text string) Overrides {
	entry := override{name: name, text: text}
	if d := Lookup(scope, name); d != nil {
		if value, err := d.kind.parse(text); err == nil {
			entry.definition, entry.value = d, value
		}
	}
	rest := o.Without(name)
	i, _ := rest.search(name)
	return Overrides{slices.Concat(rest.entries[:i], []override{entry}, rest.entries[i:])}
}

// Without returns o with one setting removed.
func (o Overrides) Without(name string) Overrides {
	i, found := o.search(name)
	if !found {
		return o
	}
	return Overrides{slices.Concat(o.entries[:i], o.entries[i+1:])}
}

// Lookup returns a setting's text as it was given.
func (o Overrides) Lookup(name string) (text string, found bool) {
	i, found := o.search(name)
	if !found {
		return "", false
	}
	return o.entries[i].text, true
}

// Len is the number of settings.
func (o Overrides) Len() int { return len(o.entries) }

// All yields names and texts, sorted by name.
func (o Overrides) All() iter.Seq2[string, string] {
	return func(yield func(name, text string) bool) {
		for _, entry := range o.entries {
			if !yield(entry.name, entry.text) {
				return
			}
		}
	}
}

func (o Overrides) find(d *Definition) *override {
	for i := range o.entries {
		if o.entries[i].definition == d {
			return &o.entries[i]
		}
	}
	return nil
}
