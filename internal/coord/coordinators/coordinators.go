package coordinators

import (
	"log/slog"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/coord"
)

// Env is what the coordinators are made of.
type Env struct {
	// Background is the parent of their tasks. At the end of Serving, share sessions stop.
	Background, Serving *sched.Scope
	Logger              *slog.Logger
	Observer            event.Observer
	Node                *cluster.Node
	// Inflating is the pool in which the coordinators' own batches are checked.
	Inflating *batch.Pool
	Budgets   Budgets
	// NeedsRepair is set if the logs can lose different tails in a power cut. Transactions then wait for Repair.
	NeedsRepair bool
}

// Budgets gives each kind of state its own share of the memory, so that a flood of one kind leaves room for the others.
type Budgets struct{ Groups, Transactions, Shares coord.Memory }

// Set is a node's coordinators. It is safe for concurrent use.
type Set struct {
	Topics       *Topics
	Groups       *Groups
	Transactions *Transactions
	Shares       *Shares
	Writer       *Writer

	catalog *cluster.Catalog
}

// New makes coordinators that lead nothing until Start. The node must not have begun to lead.
func New(env Env) *Set {
	topics := newTopics(env)
	s := &Set{Topics: topics, Writer: newWriter(env), catalog: env.Node.Catalog}
	s.Groups = newGroups(env, topics)
	s.Transactions = newTransactions(env, topics, s.Groups)
	s.Shares = newShares(env, topics, s.Groups, s.Writer)
	return s
}

func (env Env) runtimeEnv(memory coord.Memory) coord.Env {
	catchUp := func(t *sched.Task) error { return env.Node.Controller.CatchUp(t, sched.Forever) }
	return coord.Env{Scope: env.Background, Logger: env.Logger, Observer: env.Observer, CatchUp: catchUp, Memory: memory}
}

// Repair loads every coordinator, and has the transaction coordinator and the partitions agree. It
// needs all logs to be led here, and must come before Start.
func (s *Set) Repair(t *sched.Task) error {
	for _, topic := range s.Topics.all {
		if err := s.Topics.load(t, topic); err != nil {
			return err
		}
	}
	return s.Transactions.Recover(t, s.Transactions.sightings)
}

// Start keeps each coordinator to the partitions that this node leads, until the scope ends.
func (s *Set) Start(scope *sched.Scope) {
	for _, topic := range s.Topics.all {
		scope.Go("leadership", func(t *sched.Task) { s.Topics.followLeadership(t, topic) })
	}
	scope.Go("share leadership", s.Shares.followLeadership)
}
