// Package scenario is the format of a simulator story: its types, the YAML
// reader, the checks, the JSON Schema and the overrides of --set.
package scenario

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// The limits of a scenario.
const (
	MaxFileBytes  = 128 << 10
	MaxTopics     = 16
	MaxPartitions = 64 // of one topic
	MaxActors     = 32
	MaxActions    = 500
	MaxSteps      = 50
	MaxRecords    = 10_000 // that the topics and the timeline name together
	MaxDuration   = time.Hour
)

const (
	// Broker stands for the broker wherever an actor is named.
	Broker = "broker"
	// Writer is the producer of the writes that name none.
	Writer = "writer"
)

// Settings are values under Kafka's names.
type Settings map[string]string

// Scenario is one story. The tags of these types drive the reader and the schema.
type Scenario struct {
	Name     string        `yaml:"name,omitempty" doc:"A short name. The default is the file's."`
	Title    string        `yaml:"title,omitempty" doc:"One line for lists."`
	Subject  string        `yaml:"subject,omitempty" doc:"The heading that it is listed under."`
	Duration time.Duration `yaml:"duration" required:"true" doc:"How long it runs. Nothing is closed at the end."`
	Broker   Settings      `yaml:"broker,omitempty" doc:"Broker settings."`
	Cluster  *Cluster      `yaml:"cluster,omitempty" doc:"Several nodes in place of one."`
	Topics   []Topic       `yaml:"topics" required:"true" doc:"The topics, as they are at time 0."`
	Groups   []Group       `yaml:"groups,omitempty" doc:"Groups that need settings or earlier commits."`
	Actors   []Actor       `yaml:"actors,omitempty" doc:"The applications."`
	Timeline []Action      `yaml:"timeline,omitempty" doc:"What is done to them, and by them."`
	Steps    []Step        `yaml:"steps,omitempty" doc:"The narration."`
	Expect   []Expectation `yaml:"expect,omitempty" doc:"What must hold under any seed."`
	Takeaway string        `yaml:"takeaway,omitempty" doc:"The lesson."`
	Matters  []string      `yaml:"settings,omitempty" doc:"The names of the settings that are worth changing."`
}

// Topic is a topic and its first records.
type Topic struct {
	Name       string   `yaml:"name" required:"true" doc:"The topic's name."`
	Partitions int      `yaml:"partitions,omitempty" doc:"The default is 1."`
	Config     Settings `yaml:"config,omitempty" doc:"Topic settings."`
	Records    []string `yaml:"records,omitempty" doc:"Its first records: VALUE or KEY=VALUE. Those without a key take the partitions in turn."`
	Count      int      `yaml:"count,omitempty" doc:"This many more, with made-up values."`
}

// Group is a consumer group or a share group.
type Group struct {
	Name      string   `yaml:"name" required:"true" doc:"The group.id."`
	Config    Settings `yaml:"config,omitempty" doc:"Group settings."`
	Committed []Commit `yaml:"committed,omitempty" doc:"Offsets that it has committed before time 0."`
}

// Commit is a committed offset.
type Commit struct {
	Topic     string `yaml:"topic,omitempty" doc:"The default is the first topic."`
	Partition int    `yaml:"partition,omitempty" doc:"The default is 0."`
	Offset    int    `yaml:"offset" required:"true" doc:"The next offset to read."`
}

// The types of actor.
const (
	Consumer      = "consumer"
	Producer      = "producer"
	Pipeline      = "pipeline"
	ShareConsumer = "share-consumer"
)

// The moments at which an application commits by itself.
const (
	CommitBefore = "before"
	CommitEach   = "each"
	CommitAfter  = "after"
)

// Actor is one application in a process of its own.
type Actor struct {
	Name       string          `yaml:"name" required:"true" doc:"Also its client.id, unless that is set."`
	Type       string          `yaml:"type" required:"true" choices:"consumer producer pipeline share-consumer" doc:"A pipeline reads, processes and writes."`
	Config     Settings        `yaml:"config,omitempty" settings:"client" doc:"Client properties."`
	Start      time.Duration   `yaml:"start,omitempty" doc:"When it starts. The default is 0s."`
	Topics     []string        `yaml:"topics,omitempty" doc:"What it subscribes to. The default is the first topic."`
	Output     string          `yaml:"output,omitempty" doc:"Where a pipeline writes, or a consumer puts its dead letters."`
	Polls      []time.Duration `yaml:"polls,omitempty" doc:"The only times at which it polls, until it is restarted. The default is a loop."`
	Process    time.Duration   `yaml:"process,omitempty" doc:"The time that one record takes."`
	Commit     string          `yaml:"commit,omitempty" choices:"never before each after" doc:"When it calls commitSync: before a poll's records, after each, or after all. The default is never."`
	Worker     bool            `yaml:"worker,omitempty" doc:"Hand the records to a background worker, and poll on."`
	Renew      time.Duration   `yaml:"renew,omitempty" doc:"How often a share consumer renews its locks while it works."`
	AfterAbort string          `yaml:"after_abort,omitempty" choices:"rewind continue" doc:"Whether a pipeline goes back to its commits. The default is rewind."`
	Special    []Special       `yaml:"special,omitempty" doc:"Records that are slow, or fail."`
}

// What an application does with a record that it cannot process.
const (
	ThenSkip       = "skip"
	ThenCrash      = "crash"
	ThenDeadLetter = "dead-letter"
	ThenAbort      = "abort"
	ThenRelease    = "release"
	ThenReject     = "reject"
)

// Special is how an application treats the records with one value.
type Special struct {
	Value string        `yaml:"value" required:"true" doc:"The record's value."`
	Takes time.Duration `yaml:"takes,omitempty" doc:"The time that it takes, in place of process."`
	Then  string        `yaml:"then,omitempty" choices:"skip crash dead-letter abort release reject" doc:"Processing fails, and the application does this."`
	Times int           `yaml:"times,omitempty" doc:"Only the group's first so many attempts. The default is all."`
}

// Step is a piece of narration. It explains, and the trace has the values.
type Step struct {
	At    time.Duration `yaml:"at" required:"true" doc:"Its time."`
	Title string        `yaml:"title" required:"true" doc:"A few words."`
	Text  string        `yaml:"text,omitempty" doc:"A sentence or two."`
}

// Expectation names one group, actor or topic, and gives facts about it as the
// trace words them.
type Expectation map[string]string

// Facts lists what can be expected of each kind of subject.
func Facts(kind string) []string {
	return map[string][]string{
		"group": {"lost", "duplicated", "once", "waiting", "causes", "committed", "describes", "busy", "revoked"},
		"actor": {"polls", "commits", "processed", "error", "writes"},
		"topic": {"log", "repeated", "missing"},
	}[kind]
}

// Subject is what the expectation is about.
func (e Expectation) Subject() (kind, name string) {
	for _, kind := range []string{"group", "actor", "topic"} {
		if name, found := e[kind]; found {
			return kind, name
		}
	}
	return "", ""
}

// Group is the actor's group.id, or "" for a producer.
func (a *Actor) Group() string { return strings.TrimSpace(a.Config["group.id"]) }

// Has reports whether a property is given that value, in any letter case.
func (a *Actor) Has(property, value string) bool {
	return strings.EqualFold(strings.TrimSpace(a.Config[property]), value)
}

// Transactional reports whether the actor writes in transactions.
func (a *Actor) Transactional() bool { return strings.TrimSpace(a.Config["transactional.id"]) != "" }

// Actor finds an actor by its name, or returns nil.
func (s *Scenario) Actor(name string) *Actor {
	return find(s.Actors, func(a Actor) bool { return a.Name == name })
}

// Topic finds a topic by its name, or returns nil.
func (s *Scenario) Topic(name string) *Topic {
	return find(s.Topics, func(t Topic) bool { return t.Name == name })
}

// Group finds a group by its name, or returns nil.
func (s *Scenario) Group(name string) *Group {
	return find(s.Groups, func(g Group) bool { return g.Name == name })
}

func find[T any](list []T, matches func(T) bool) *T {
	if at := slices.IndexFunc(list, matches); at >= 0 {
		return &list[at]
	}
	return nil
}

// Reads returns the topics that a group's actors subscribe to, and whether it is a
// share group.
func (s *Scenario) Reads(group string) (topics []string, share bool) {
	for _, a := range s.Actors {
		if a.Group() == group {
			topics, share = append(topics, a.Topics...), share || a.Type == ShareConsumer
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(topics))), share
}

// Complete returns a copy with the defaults written out. Its settings and lists of
// topics, groups, actors and actions may be changed without touching s.
func (s *Scenario) Complete() *Scenario {
	c := *s
	c.Broker = own(s.Broker)
	c.Topics = slices.Clone(s.Topics)
	c.Groups = slices.Clone(s.Groups)
	c.Actors, c.Timeline = slices.Clone(s.Actors), slices.Clone(s.Timeline)
	first := ""
	for i := range c.Topics {
		t := &c.Topics[i]
		first = cmp.Or(first, t.Name)
		t.Partitions = cmp.Or(t.Partitions, 1)
		t.Config = own(t.Config)
	}
	for i := range c.Timeline {
		a := &c.Timeline[i]
		if a.Do == Write && a.Actor == "" {
			a.Actor = Writer
			if c.Actor(Writer) == nil {
				c.Actors = append(c.Actors, Actor{Name: Writer, Type: Producer})
			}
		}
		if slices.Contains([]string{Write, Seek, AddPartitions, DeleteRecords, DeleteOffsets, ResetOffsets}, a.Do) || a.Node == Leader {
			a.Topic = cmp.Or(a.Topic, first)
		}
	}
	for i := range c.Actors {
		a := &c.Actors[i]
		a.Config, a.Topics = own(a.Config), slices.Clone(a.Topics)
		if a.Type != Producer && len(a.Topics) == 0 {
			a.Topics = []string{first}
		}
		if a.Group() != "" && c.Group(a.Group()) == nil {
			c.Groups = append(c.Groups, Group{Name: a.Group()})
		}
	}
	for i := range c.Groups {
		g := &c.Groups[i]
		g.Config, g.Committed = own(g.Config), slices.Clone(g.Committed)
		for j := range g.Committed {
			g.Committed[j].Topic = cmp.Or(g.Committed[j].Topic, first)
		}
	}
	return &c
}

func own(settings Settings) Settings {
	copied := Settings{}
	maps.Copy(copied, settings)
	return copied
}

// Names returns the settings' names in order.
func (s Settings) Names() []string { return slices.Sorted(maps.Keys(s)) }
