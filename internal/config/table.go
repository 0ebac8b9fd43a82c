// Package config is the one table of settings, by their Kafka names. The table
// drives validation, DescribeConfigs and the reference page.
//
// Each area of the broker declares its settings in a file of its own, and reads
// them through the typed handles that the declarations return:
//
//	config.NumPartitions.Get(values)
package config

import (
	"slices"
	"strings"
)

// Scope is the kind of thing that a setting belongs to. The numbers are Kafka's
// config resource types, and are stored.
type Scope int8

// The scopes.
const (
	Topic  Scope = 2
	Broker Scope = 4
	Group  Scope = 32
)

func (s Scope) String() string {
	switch s {
	case Topic:
		return "topic"
	case Group:
		return "group"
	default:
		return "broker"
	}
}

// Definition is one row of the table.
//
// Rows are declared while the package initialises, and never change afterwards, so they are read
// without a lock and compared by pointer. A name is unique within its scope, and a default is a
// valid value; a declaration that breaks either rule panics.
type Definition struct {
	Name    string
	Default string
	// Unset marks a setting that has no default and is described as null.
	Unset bool
	Doc   string
	// Broker names the broker setting that a topic or group setting falls back
	// on. It is declared along with this one, with the same kind and default.
	Broker string
	// Dynamic lets a broker setting change at run time, so whoever honours it must
	// read it at each use. On a topic or group setting it describes Broker.
	Dynamic bool
	// Sensitive keeps the value out of responses and messages.
	Sensitive bool
	// NoEffect marks a setting that is accepted only because tools set it.
	NoEffect bool
	// AtLeast and AtMost name broker settings, in the same unit, that bound a number.
	AtLeast, AtMost string

	hiddenUnlessSet bool // from DescribeConfigs, as Kafka 4 has no such setting
	perListener     bool // whether listener.name.NAME. may come before it

	scope     Scope
	index     int // in table
	kind      untypedKind
	initial   any        // Default, parsed
	fallbacks []fallback // in order of precedence
}

// fallback is a broker setting that applies where the setting itself is not given.
type fallback struct {
	*Definition
	// millisPerUnit converts hours or minutes. It is 0 where the units agree.
	millisPerUnit int64
}

// Setting is a typed handle on one row of the table.
type Setting[T any] struct{ definition *Definition }

// Name is the setting's Kafka name.
func (s Setting[T]) Name() string { return s.definition.Name }

// Get returns the value in force. Where v belongs to no topic or group, a topic
// or group setting gives the broker's default. A slice must not be changed.
func (s Setting[T]) Get(v Values) T { return v.get(s.definition).(T) }

// IsSet tells whether anything but the default gives the setting its value.
func (s Setting[T]) IsSet(v Values) bool {
	for given := range v.candidates(s.definition) {
		return given.source != SourceDefault
	}
	return false
}

type tableKey struct {
	scope Scope
	name  string
}

// The table is filled while the package initialises, and never changes afterwards.
var (
	table  []*Definition
	byName = map[tableKey]*Definition{}
	sorted = map[Scope][]*Definition{}
)

// declare adds a row to the table, and another for d.Broker if that is set.
func declare[T any](scope Scope, k kind[T], d Definition) Setting[T] {
	key := tableKey{scope, d.Name}
	if byName[key] != nil {
		panic("config: " + d.Name + " is declared twice")
	}
	var zero T
	d.scope = scope
	d.kind = k.untyped()
	d.initial = zero
	if !d.Unset {
		value, err := k.parse(d.Default)
		if err != nil {
			panic("config: the default of " + d.Name + " " + err.Error())
		}
		d.initial = value
	}
	if d.Broker != "" {
		parent := d
		parent.Name = d.Broker
		parent.Broker = ""
		parent.Doc = "The default for a " + scope.String() + "'s `" + d.Name + "`."
		d.fallbacks = []fallback{{Definition: declare(Broker, k, parent).definition}}
	}
	d.index = len(table)
	table = append(table, &d)
	byName[key] = &d
	place, _ := slices.BinarySearchFunc(sorted[scope], d.Name, func(other *Definition, name string) int { return strings.Compare(other.Name, name) })
	sorted[scope] = slices.Insert(sorted[scope], place, &d)
	return Setting[T]{&d}
}

func brokerSetting[T any](k kind[T], d Definition) Setting[T] { return declare(Broker, k, d) }

// topicSetting declares a topic setting. As in Kafka, its broker default can always change at run time.
func topicSetting[T any](k kind[T], d Definition) Setting[T] {
	d.Dynamic = true
	return declare(Topic, k, d)
}

func groupSetting[T any](k kind[T], d Definition) Setting[T] { return declare(Group, k, d) }

// orElse gives a setting further broker settings to fall back on, in order. The
// last of them carries the default, so the setting's own Broker has none.
func (s Setting[T]) orElse(others ...fallback) Setting[T] {
	d := s.definition
	if d.Broker != "" {
		parent := d.fallbacks[0].Definition
		parent.Unset = true
		parent.Default = ""
		parent.fallbacks = others
	}
	d.fallbacks = append(d.fallbacks, others...)
	return s
}

// Lookup returns a setting's row, or nil.
func Lookup(scope Scope, name string) *Definition { return byName[tableKey{scope, name}] }

// Definitions returns a scope's rows, sorted by name. The slice must not be changed.
func Definitions(scope Scope) []*Definition { return sorted[scope] }
