package scenario

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/fault"
)

// The actions, beside those of package fault.
const (
	Write  = "write"
	Begin  = "begin"
	End    = "commit"
	Abort  = "abort"
	Seek   = "seek"
	Start  = "start"
	Stop   = "stop"
	Crash  = "crash"
	Pause  = "pause"
	Resume = "resume"
	// Restart is an orderly stop, and a start.
	Restart = "restart"

	Describe      = "describe"
	AddPartitions = "add-partitions"
	DeleteRecords = "delete-records"
	DeleteOffsets = "delete-offsets"
	ResetOffsets  = "reset-offsets"
)

// Action is one line of the timeline.
type Action struct {
	At        time.Duration `yaml:"at,omitempty" doc:"Its time. Actions at one time are begun in order."`
	After     *Milestone    `yaml:"after,omitempty" doc:"In place of at, for a crash or a pause: the moment at which the actor gets this far."`
	Do        string        `yaml:"do" required:"true" choices:"write begin commit abort seek start stop crash pause resume restart cut-off cut-link slow heal describe add-partitions delete-records delete-offsets reset-offsets drop-request drop-response delay delay-response error disconnect" doc:"What happens."`
	Actor     string        `yaml:"actor,omitempty" doc:"Who does it or suffers it: an actor, or broker."`
	Node      string        `yaml:"node,omitempty" doc:"In a cluster, who suffers it: a number, all, the leader of a partition, or the coordinator of a group or of an actor's transactions."`
	Nodes     []int         `yaml:"nodes,omitempty" doc:"The numbers of the two nodes whose link is cut or healed."`
	For       time.Duration `yaml:"for,omitempty" doc:"How long a stop, crash, pause, delay or fault of a node's links lasts."`
	By        time.Duration `yaml:"by,omitempty" doc:"What slow adds to each message between the node and the others."`
	Group     string        `yaml:"group,omitempty" doc:"A group."`
	Topic     string        `yaml:"topic,omitempty" doc:"The default is the first topic, and for a fault any."`
	Partition *int          `yaml:"partition,omitempty" doc:"The default is 0, and for a write the producer's choice."`
	Offset    int           `yaml:"offset,omitempty" doc:"Where to seek or reset to, or the first record to keep."`
	Records   []string      `yaml:"records,omitempty" doc:"What to write: VALUE, KEY=VALUE, or KEY= for a tombstone."`
	Count     int           `yaml:"count,omitempty" doc:"Made-up records to write, partitions to add, or requests that a fault hits (default 1)."`
	Every     time.Duration `yaml:"every,omitempty" doc:"The pause after each record of a write. Without it they are flushed together."`
	API       string        `yaml:"api,omitempty" doc:"The requests that a fault hits, such as Produce."`
	Skip      int           `yaml:"skip,omitempty" doc:"Matching requests that pass before the fault."`
	Error     string        `yaml:"error,omitempty" doc:"Kafka's name for the error to answer with."`
}

// Milestone is how far an actor has got, over all its restarts. One field is set.
type Milestone struct {
	Polls     int `yaml:"polls,omitempty" doc:"Polls that returned records."`
	Processed int `yaml:"processed,omitempty" doc:"Records processed."`
	Commits   int `yaml:"commits,omitempty" doc:"Commits of its own, of offsets or of a transaction."`
	Sends     int `yaml:"sends,omitempty" doc:"Records handed to its producer."`
	Flushes   int `yaml:"flushes,omitempty" doc:"Times that it has waited for its writes."`
}

// Parts splits the counts into one milestone for each that is set.
func (m Milestone) Parts() []Milestone {
	parts := []Milestone{{Polls: m.Polls}, {Processed: m.Processed}, {Commits: m.Commits}, {Sends: m.Sends}, {Flushes: m.Flushes}}
	return slices.DeleteFunc(parts, func(part Milestone) bool { return part == Milestone{} })
}

// IsFault reports whether the action is a rule of package fault.
func (a *Action) IsFault() bool { return slices.Contains(fault.Actions, fault.Action(a.Do)) }

// Rule is a fault's rule, for any client.
func (a *Action) Rule() fault.Rule {
	return fault.Rule{
		Action: fault.Action(a.Do), API: a.API, Topic: a.Topic, Group: a.Group,
		Skip: a.Skip, Count: cmp.Or(a.Count, 1), Delay: a.For, Error: a.Error,
	}
}

// Index is the action's partition, or 0.
func (a *Action) Index() int32 { return int32(*cmp.Or(a.Partition, new(int))) }

// fields lists what an action takes, beside at and do.
func (a *Action) fields() []string {
	if a.IsFault() {
		return strings.Fields("actor api topic group skip count for error")
	} else if a.OnNode() {
		return strings.Fields(a.nodeFields())
	}
	return strings.Fields(map[string]string{
		Write: "actor topic partition records count every", Begin: "actor", End: "actor", Abort: "actor",
		Seek: "actor topic partition offset", Start: "actor", Resume: "actor",
		Stop: "actor for", Restart: "actor for", Crash: "actor for after", Pause: "actor for after",
		Describe: "group", AddPartitions: "topic count", DeleteRecords: "topic partition offset",
		DeleteOffsets: "group topic", ResetOffsets: "group topic partition offset",
	}[a.Do])
}

// SplitRecord reads VALUE, KEY=VALUE, or KEY= for a tombstone.
func SplitRecord(text string) (key, value []byte) {
	before, after, keyed := strings.Cut(text, "=")
	switch {
	case !keyed:
		return nil, []byte(text)
	case after == "":
		return []byte(before), nil
	}
	return []byte(before), []byte(after)
}
