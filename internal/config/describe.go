package config

import (
	"slices"
	"strings"
)

// Description is one setting as DescribeConfigs shows it.
type Description struct {
	Name                string
	Value               *string // nil if unset or sensitive
	Source              Source
	Type                Type
	ReadOnly, Sensitive bool
	Doc                 string
	Synonyms            []Synonym
}

// Synonym is one place where a setting is given.
type Synonym struct {
	Name   string
	Value  *string
	Source Source
}

const noEffectDoc = "Accepted, but has no effect in Weir."

// Documentation is the setting's description for an operator.
func (d *Definition) Documentation() string {
	if d.NoEffect {
		return d.Doc + " " + noEffectDoc
	}
	return d.Doc
}

// Describe returns every setting of a scope, sorted by name.
func (v Values) Describe(scope Scope) []Description {
	var all []Description
	for _, d := range Definitions(scope) {
		described := v.describe(d)
		if !d.hiddenUnlessSet || described.Source != SourceDefault {
			all = append(all, described)
		}
	}
	if scope != Broker {
		return all
	}
	node := v.layers()
	all = append(all, v.describeOverrides()...)
	all = appendIgnored(all, node.broker, SourceDynamicBroker)
	all = appendIgnored(all, node.cluster, SourceDynamicCluster)
	slices.SortFunc(all, func(a, b Description) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// DescribeCluster returns the settings that were set at run time for every broker.
func (v Values) DescribeCluster() []Description {
	all := v.WithDynamic(v.layers().cluster, Overrides{}).Describe(Broker)
	return slices.DeleteFunc(all, func(d Description) bool { return d.Source != SourceDynamicCluster })
}

func (v Values) describe(d *Definition) Description {
	described := Description{
		Name: d.Name, Source: SourceDefault, Type: d.kind.wire, Doc: d.Documentation(),
		ReadOnly: d.scope == Broker && !d.Dynamic || d.staysBehind(), Sensitive: d.Sensitive,
	}
	if !d.Unset {
		described.Value = d.reveal(d.Default)
	}
	inherits := false
	for found := range v.candidates(d) {
		// Kafka does not list another name, such as log.retention.hours, that is the first to fall back on and is not set.
		otherName := found.Definition != d && found.Name != d.Broker
		if otherName && !inherits && (d.Unset || found.source == SourceDefault) {
			break
		}
		if len(described.Synonyms) == 0 {
			described.Value = d.reveal(found.convertedText())
			described.Source = found.source
		}
		inherits = inherits || found.scope == Broker
		described.Synonyms = append(described.Synonyms, Synonym{found.Name, d.reveal(found.kind.canonical(found.text)), found.source})
	}
	if d.scope == Group && len(d.fallbacks) == 0 {
		described.Synonyms = append(described.Synonyms, Synonym{d.Name, d.reveal(d.Default), SourceDefault})
	}
	return described
}

// staysBehind holds for Weir's own topic settings. They can be changed, but are described as read-only:
// MirrorMaker copies every other setting, and Kafka refuses a whole topic for one that it does not know.
func (d *Definition) staysBehind() bool {
	return d.scope == Topic && strings.HasPrefix(d.Name, "weir.")
}

func (d *Definition) reveal(text string) *string {
	if d.Sensitive {
		return nil
	}
	return &text
}

// appendIgnored describes a layer's settings that Kafka has and Weir does not, unless a higher layer did.
func appendIgnored(all []Description, layer Overrides, source Source) []Description {
	for name, text := range layer.All() {
		if !slices.ContainsFunc(all, func(d Description) bool { return d.Name == name }) {
			all = append(all, Description{
				Name: name, Value: &text, Source: source, Type: TypeString, Doc: noEffectDoc,
				Synonyms: []Synonym{{name, &text, source}},
			})
		}
	}
	return all
}
