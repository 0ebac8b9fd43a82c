package weirtest

import (
	"context"
	"time"

	"github.com/weirmq/weir/internal/fault"
)

// Rule picks requests, and does its Action to them. A filter that is empty passes all.
type Rule struct {
	Action Action

	// API is a name such as "Produce", in any letter case.
	API string
	// Topic and Group pass a request that names them, and the action is on all of it.
	// A Fetch names no group, and within a session only the topics that have changed.
	Topic, Group string
	ClientID     string
	// Host is the client's IP address.
	Host string

	// Skip lets this many matching requests pass first.
	Skip int
	// Count is how often the rule acts; 0 is without end.
	Count int
	// Probability is the chance that it acts on a matching request; 0 is always.
	// The draws depend only on Seed.
	Probability float64
	Seed        uint64

	// Delay is for the actions [Delay] and [DelayResponse].
	Delay time.Duration
	// Error is for the action [Error]: Kafka's name for a code, such as "NOT_COORDINATOR", or its number.
	Error string
}

// Action is what a [Rule] does to a request.
type Action string

// The actions. Their values are those of `weir fault add`.
const (
	// DropRequest closes the connection without applying the request.
	DropRequest Action = "drop-request"
	// DropResponse applies it, and closes the connection in place of the response.
	DropResponse Action = "drop-response"
	// Delay holds it back, with all that follow on its connection.
	Delay Action = "delay"
	// DelayResponse applies it, and holds back the response.
	DelayResponse Action = "delay-response"
	// Error refuses it.
	Error Action = "error"
	// Disconnect answers it, and then closes the connection.
	Disconnect Action = "disconnect"
)

func (r Rule) internal() fault.Rule {
	return fault.Rule{
		Action: fault.Action(r.Action), API: r.API, Topic: r.Topic, Group: r.Group, ClientID: r.ClientID, Host: r.Host,
		Skip: r.Skip, Count: r.Count, Probability: r.Probability, Seed: r.Seed, Delay: r.Delay, Error: r.Error,
	}
}

// Inject puts a rule in force until it is spent or cleared, or the broker stops. The
// result tells how often it has acted, so that a test can show that it met the fault.
func (b *Broker) Inject(rule Rule) (fired func() int) {
	b.t.Helper()
	rules := b.running()[0].server.Rules()
	id, err := rules.Add(rule.internal())
	b.check(err)
	return rules.Counter(id)
}

// ClearRules withdraws every rule.
func (b *Broker) ClearRules() {
	b.t.Helper()
	b.running()[0].server.Rules().Clear()
}

// Rebalance starts a rebalance of a group that has members.
func (b *Broker) Rebalance(group string) {
	b.t.Helper()
	b.intervene(fault.Intervention{Verb: fault.Rebalance, Group: group})
}

// EvictMember removes a member from its group, as if it had died. The member is named by
// its member id, instance id or client id; "" is every member.
func (b *Broker) EvictMember(group, member string) {
	b.t.Helper()
	b.intervene(fault.Intervention{Verb: fault.EvictMember, Group: group, Member: member})
}

// FenceProducer shuts a transactional producer out for good, as a successor would.
func (b *Broker) FenceProducer(transactionalID string) {
	b.t.Helper()
	b.intervene(fault.Intervention{Verb: fault.FenceProducer, TransactionalID: transactionalID})
}

// AbortTransaction aborts an open transaction, as its timeout would.
func (b *Broker) AbortTransaction(transactionalID string) {
	b.t.Helper()
	b.intervene(fault.Intervention{Verb: fault.AbortTransaction, TransactionalID: transactionalID})
}

// ExpireLocks ends the record locks of a share group, as if their time had run out.
func (b *Broker) ExpireLocks(group string) {
	b.t.Helper()
	b.intervene(fault.Intervention{Verb: fault.ExpireLocks, Group: group})
}

func (b *Broker) intervene(intervention fault.Intervention) {
	b.t.Helper()
	_, err := b.running()[0].server.Intervene(context.Background(), intervention)
	b.check(err)
}
