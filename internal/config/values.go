package config

import (
	"iter"
	"strconv"
)

// Source is the layer that a value came from, numbered as DescribeConfigs numbers it.
type Source int8

// The layers.
const (
	SourceTopic          Source = 1
	SourceDynamicBroker  Source = 2
	SourceDynamicCluster Source = 3
	SourceStatic         Source = 4
	SourceDefault        Source = 5
	SourceGroup          Source = 8
)

// Values is an immutable stack of layers: default, static, dynamic for the whole
// cluster, dynamic for this broker, and last one topic's or group's own. It is
// cheap to copy and to read. The zero value holds the defaults.
//
// A change makes a new Values, so a request that holds one sees the same settings throughout, and
// needs no lock. Every layer but the last is resolved when it changes, because settings are read
// on each request and change seldom. All topics and groups share that result.
type Values struct {
	node *nodeLayers
	own  Overrides
}

// nodeLayers is everything below a topic or group, resolved once so that a read is an index.
type nodeLayers struct {
	static, cluster, broker Overrides
	resolved                []any // by Definition.index
}

func resolve(static, cluster, broker Overrides) *nodeLayers {
	node := &nodeLayers{static: static, cluster: cluster, broker: broker, resolved: make([]any, len(table))}
	for i, d := range table {
		node.resolved[i] = d.initial
		for found := range (Values{node: node}).candidates(d) {
			node.resolved[i] = found.valueFor(d)
			break
		}
	}
	return node
}

func (v Values) layers() *nodeLayers {
	if v.node == nil {
		return &nodeLayers{}
	}
	return v.node
}

// WithDynamic returns the broker's values under new dynamic layers.
func (v Values) WithDynamic(cluster, broker Overrides) Values {
	return Values{node: resolve(v.layers().static, cluster, broker)}
}

// For returns the values of the topic or group that has these overrides.
func (v Values) For(own Overrides) Values { return Values{node: v.node, own: own} }

func (v Values) get(d *Definition) any {
	if entry := v.own.find(d); entry != nil {
		return entry.value
	}
	if v.node == nil {
		return d.initial
	}
	return v.node.resolved[d.index]
}

// candidate is one place where a setting is given.
type candidate struct {
	fallback
	text   string
	value  any
	source Source
}

// candidates yields every place that gives d a value, the one in force first.
// As in Kafka, a name's default ranks above a later synonym, so only the last synonym has one.
func (v Values) candidates(d *Definition) iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		names := d.fallbacks
		if d.scope == Broker {
			names = append([]fallback{{Definition: d}}, names...)
		} else if entry := v.own.find(d); entry != nil {
			source := SourceTopic
			if d.scope == Group {
				source = SourceGroup
			}
			if !yield(candidate{fallback{Definition: d}, entry.text, entry.value, source}) {
				return
			}
		}
		node := v.layers()
		sources := [...]Source{SourceDynamicBroker, SourceDynamicCluster, SourceStatic}
		for _, name := range names {
			for i, layer := range [...]Overrides{node.broker, node.cluster, node.static} {
				entry := layer.find(name.Definition)
				if entry != nil && !yield(candidate{name, entry.text, entry.value, sources[i]}) {
					return
				}
			}
			if !name.Unset && !yield(candidate{name, name.Default, name.initial, SourceDefault}) {
				return
			}
		}
	}
}

// valueFor is the candidate's value in the unit of d.
func (c candidate) valueFor(d *Definition) any {
	if c.millisPerUnit == 0 {
		return c.value
	}
	value, err := d.kind.parse(c.convertedText())
	if err != nil {
		panic("config: " + c.Name + " allows a value that " + d.Name + " does not")
	}
	return value
}

// convertedText is the candidate's canonical text, in milliseconds if it was in hours or minutes.
func (c candidate) convertedText() string {
	if c.millisPerUnit == 0 {
		return c.kind.canonical(c.text)
	}
	return strconv.FormatInt(max(int64(c.value.(int))*c.millisPerUnit, -1), 10)
}
