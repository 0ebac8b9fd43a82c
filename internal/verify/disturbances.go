package verify

import (
	"strings"

	"github.com/weirmq/weir/internal/verify/process"
)

// calm is the name of the run with no disturbance.
const calm = "none"

// disturbance is one way to upset an application.
type disturbance struct {
	name, description string
	needs             []need
	// strike starts with the application reading. It writes the run's body, strikes, and returns
	// once the application has taken the blow and is running again.
	strike func(*run) error
}

// need returns why a disturbance cannot apply to an application, or "".
type need func(usage) string

func unless(met bool, reason string) string {
	if met {
		return ""
	}
	return reason
}

func needsCommits(h usage) string { return unless(h.commits, "the application made no commit") }
func needsGroup(h usage) string   { return unless(h.protocol != "", "the application joins no group") }
func needsWrites(h usage) string {
	return unless(h.produces, "the application writes nothing to Kafka")
}
func needsOffsets(h usage) string { return unless(!h.shares(), "a share group commits no offsets") }
func needsLocks(h usage) string {
	return unless(h.shares(), "the application is not in a share group")
}
func needsTransactions(h usage) string {
	return unless(h.transacts, "the application uses no transactions")
}
func needsFreezing(usage) string {
	return unless(process.CanFreeze, "this system cannot freeze a process")
}

func (d *disturbance) whyNot(h usage) string {
	for _, need := range d.needs {
		reason := need(h)
		if reason != "" {
			return reason
		}
	}
	return ""
}

// closesConnections reports whether the disturbance cuts off a process that runs on.
func (d *disturbance) closesConnections() bool {
	return strings.HasPrefix(d.name, "lost-") || d.name == "broker-restart"
}

func (d *disturbance) startsSecondInstance() bool {
	return d.name == "freeze" || d.name == "second-instance"
}

// catalogue lists the disturbances in the order in which they are tried.
func catalogue() []*disturbance {
	return []*disturbance{
		{calm, "nothing goes wrong", nil, (*run).leaveAlone},
		{"sigterm", "SIGTERM with work in hand, and a restart", nil, (*run).sigterm},
		{"kill-before-first-commit", "kill -9 before any commit, with records written while it is down", nil, (*run).killBeforeFirstCommit},
		{"kill-mid-batch", "kill -9 in the middle of a batch", nil, (*run).killMidBatch},
		{"kill-before-commit", "kill -9 just before a commit or acknowledgement is applied", []need{needsCommits}, (*run).killBeforeCommit},
		{"kill-after-commit", "kill -9 just after a commit or acknowledgement is applied", []need{needsCommits}, (*run).killAfterCommit},
		{"kill-in-transaction", "kill -9 after a write inside a transaction", []need{needsTransactions, needsWrites}, (*run).killInTransaction},
		{"kill-after-transaction", "kill -9 between a transaction's commit and its answer", []need{needsTransactions}, (*run).killAfterTransaction},
		{"freeze", "frozen in mid-batch until another instance has taken over, then thawed", []need{needsGroup, needsFreezing}, (*run).freeze},
		{"evict", "evicted from its group in mid-batch", []need{needsGroup}, (*run).evict},
		{"second-instance", "a second instance joins while the first has work in hand, and then leaves", []need{needsGroup}, (*run).secondInstance},
		{"lost-produce-answer", "a Produce is applied, and its answer is lost", []need{needsWrites}, (*run).loseProduceAnswer},
		{"lost-commit-answer", "a commit or acknowledgement is applied, and its answer is lost", []need{needsCommits}, (*run).loseCommitAnswer},
		{"lost-end-txn-answer", "a transaction is committed, and the answer is lost", []need{needsTransactions}, (*run).loseEndTxnAnswer},
		{"refused-commit", "a commit is refused as in a rebalance, so that a transaction must abort", []need{needsOffsets, needsCommits}, (*run).refuseCommit},
		{"broker-restart", "the broker restarts in mid-batch", nil, (*run).restartBroker},
		{"new-partition", "a partition is added, and written to before the application knows of it", []need{needsGroup}, (*run).addPartition},
		{"locks-lapse", "a share group's locks lapse just before an acknowledgement", []need{needsLocks}, (*run).lapseLocks},
	}
}

// Description is a disturbance as --list shows it.
type Description struct {
	Name string `json:"name" column:"DISTURBANCE"`
	What string `json:"description" column:"WHAT HAPPENS"`
}

// Disturbances lists them all.
func Disturbances() []Description {
	var list []Description
	for _, d := range catalogue() {
		list = append(list, Description{d.name, d.description})
	}
	return list
}
