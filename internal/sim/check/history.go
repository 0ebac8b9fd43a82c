// Package check judges what clients saw of a broker, in the manner of Jepsen's
// Kafka workload. It takes a finished history as plain data, knows nothing of how
// it was made, and reports only what no correct broker could have caused.
package check

import (
	"fmt"

	"github.com/weirmq/weir/internal/base/event"
)

// Kind is a class of anomaly.
type Kind string

// The anomalies of logs, transactions and commits.
const (
	// Lost is a record that was acknowledged or read, and is not in the log at the end.
	Lost Kind = "lost"
	// Duplicated is one write at two offsets.
	Duplicated Kind = "duplicated"
	// Reordered is a producer's writes stored out of order, or a reader going backwards.
	Reordered Kind = "reordered"
	// Skipped is a record that a reader passed without being given it.
	Skipped Kind = "skipped"
	// OffsetReused is one offset seen with two values.
	OffsetReused Kind = "offset-reused"
	// Phantom is a record that nobody wrote to that partition.
	Phantom Kind = "phantom"
	// AbortedRead is a read_committed read of an aborted transaction's record.
	AbortedRead Kind = "aborted-read"
	// TornTransaction is a transaction of which only a part took effect.
	TornTransaction Kind = "torn-transaction"
	// OutOfStep is a group's offset that disagrees with the output made from its input.
	OutOfStep Kind = "out-of-step"
	// CommitLost is a group's offset found below one that had been acknowledged, or found.
	CommitLost Kind = "commit-lost"
)

// Anomaly is one thing that should not have happened.
type Anomaly struct {
	Kind   Kind
	Detail string
}

func (a Anomaly) String() string { return string(a.Kind) + ": " + a.Detail }

type report []Anomaly

func (r *report) add(kind Kind, format string, args ...any) {
	*r = append(*r, Anomaly{Kind: kind, Detail: fmt.Sprintf(format, args...)})
}

// Place is an offset in a partition.
type Place struct {
	event.Partition
	Offset int64
}

func (p Place) String() string { return fmt.Sprintf("%s-%d@%d", p.Topic, p.Index, p.Offset) }

// Record is a value at its place. Every write has a value of its own.
type Record struct {
	Place
	Value string
}

// Write is an attempt to store a value. Its Offset is -1 unless it was acknowledged.
type Write struct {
	Record
	// Producer names one life of one producer.
	Producer string
	// Transaction is nil for a plain write.
	Transaction *Transaction
	// Input is the record that a pipeline made this one from, or nil.
	Input *Place
}

// Outcome is what a producer knows of its transaction.
type Outcome int

// A transaction whose commit was never asked for cannot commit.
const (
	NeverCommitted Outcome = iota
	MaybeCommitted
	Committed
)

// Transaction is shared by its writes.
type Transaction struct {
	Name    string
	Outcome Outcome
}

// CommitStep is a look-up, or a commit by the only client that commits for its
// group, and whose offsets only rise.
type CommitStep struct {
	Place
	// Found marks a look-up, whose Offset is -1 for no commit.
	Found bool
	// Acknowledged is false for a commit of unknown outcome.
	Acknowledged bool
	// Retried is set with Acknowledged if it took more than one request.
	Retried bool
	// Overlap counts the steps before a look-up that came after it had begun.
	Overlap int
}

// History is a run of producers and read_committed consumers.
type History struct {
	// Writes has each producer's in the order in which it sent them.
	Writes []*Write
	// Reads has, in each element, what one consumer was given of one partition from
	// one starting position.
	Reads []*Reading
	// Log is every partition, read from its start under read_committed once all
	// transactions had ended.
	Log []Record
	// Commits is in the order of time.
	Commits []CommitStep
	// LateCommits says that a request may arrive after its sender has given up on it,
	// and so set an offset back. Kafka's protocol has no defence against that.
	LateCommits bool
	// Consumed is a pipeline's final offset for each partition of its input.
	Consumed []Place
}

// Reading is an unbroken run of polls.
type Reading struct {
	Reader  string
	From    Place
	Records []Record
}

// Anomalies applies every check.
func (h *History) Anomalies() []Anomaly {
	v := newView(h)
	v.checkSightings()
	v.checkWrites()
	v.checkReadings()
	v.checkTransactions()
	v.checkPipeline()
	v.checkCommits()
	return v.report
}
