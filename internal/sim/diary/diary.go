// Package diary is the raw account of one run of a scenario: the events of the
// broker and the model clients, and those defined here, of the applications and
// the runner. The trace and the verdict are both read from it.
package diary

import (
	"fmt"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/scenario"
)

// Entry is an event at its time in the scenario.
type Entry struct {
	At    time.Duration
	Event event.Event
}

// The headers by which a stored record is traced to its cause.
const (
	// SendHeader is unique to one call of send.
	SendHeader = "weir-send"
	// SourceHeader is the Source of a pipeline's output.
	SourceHeader = "weir-source"
)

// Source names an input as one group has read it.
func Source(group string, input client.Offset) string {
	return fmt.Sprintf("%s %s %d %d", group, input.Topic, input.Index, input.Offset)
}

// Began ends the set-up, and Ended the scenario. Only Logged and Described follow that.
type (
	Began struct{}
	Ended struct{}
)

// Status is what has become of a process.
type Status string

// The statuses.
const (
	Running Status = "running"
	Resumed Status = "resumed"
	Paused  Status = "paused"
	Stopped Status = "stopped"
	Crashed Status = "crashed"
	Failed  Status = "failed"
)

// Gone reports whether the process has ended.
func (s Status) Gone() bool { return s == Stopped || s == Crashed || s == Failed }

// Changed is a new status of an actor or the broker.
type Changed struct {
	Actor  string
	Status Status
	// Host is a started actor's address as the broker's events show it.
	Host string
	Err  error
}

// Processed is the end of an application's work on a record.
type Processed struct {
	Actor, Group string
	client.Record
	// Failure is empty on success, and otherwise what the application does about it.
	Failure string
}

// Reached is an actor's passing of a point at which it can be made to crash.
type Reached struct {
	Actor string
	scenario.Milestone
}

// Administered is an action on a topic or a group, or any that could not be done.
type Administered struct {
	scenario.Action
	Err error
}

// Stored is one offset of a log.
type Stored struct {
	Offset     int64
	Key, Value []byte
	// Batch is the first offset of its batch.
	Batch int64
	// Marker is "commit" or "abort" for the end of a transaction.
	Marker string
	// Transaction is the id of its producer, or -1 outside a transaction.
	Transaction  int64
	Send, Source string
}

// Logged is a change in a partition.
type Logged struct {
	event.Partition
	Start, Stable, HighWatermark int64
	Added                        []Stored
	Compacted                    []int64
	// Committed and Aborted are the records whose transaction has now ended.
	Committed, Aborted []int64
}

// Progress is a group's standing in one partition. Unknown is -1.
type Progress struct {
	event.Partition
	// Offset is the commit, or a share group's start offset.
	Offset, End, Lag int64
}

// Described is what Kafka's tools would show of a group.
type Described struct {
	Group string
	Share bool
	Rows  []Progress
}

// Exchange is a request of an actor's, as it leaves. It is completed in place.
type Exchange struct {
	Actor        string
	Key, Version int16
	// Request and Response are the bodies. Response is nil if none came.
	Request, Response []byte
	// EntriesAtResponse is how long the diary was when the response came.
	EntriesAtResponse int
}

func (*Exchange) Kind() string    { return "exchange" }
func (Began) Kind() string        { return "began" }
func (Ended) Kind() string        { return "ended" }
func (Changed) Kind() string      { return "status" }
func (Processed) Kind() string    { return "process" }
func (Reached) Kind() string      { return "reached" }
func (Administered) Kind() string { return "admin" }
func (Logged) Kind() string       { return "logged" }
func (Described) Kind() string    { return "describe" }
