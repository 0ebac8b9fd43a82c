package weirtest

import (
	"context"

	"github.com/weirmq/weir/internal/fault"
)

// Rule picks requests, and does its Action to them. A filter that is empty passes all.
//
//	Action       one of the constants below
//	API          only this API, such as "Produce"
//	Topic, Group only requests that name it
//	ClientID     only this client
//	Host         only this IP address
//	Skip         let this many matching requests pass first
//	Count        act this often; 0 is without end
//	Probability  act with this chance, drawn from Seed; 0 is always
//	Delay        for Delay and DelayResponse
//	Error        for Error: Kafka's name for it, such as "NOT_COORDINATOR"
type Rule = fault.Rule

// What a [Rule] can do to a request.
const (
	// DropRequest closes the connection without applying the request.
	DropRequest = fault.DropRequest
	// DropResponse applies it, and closes the connection in place of the response.
	DropResponse = fault.DropResponse
	// Delay holds it back, with all that follow on its connection.
	Delay = fault.Delay
	// DelayResponse applies it, and holds back the response.
	DelayResponse = fault.DelayResponse
	// Error refuses it.
	Error = fault.Error
	// Disconnect answers it, and then closes the connection.
	Disconnect = fault.Disconnect
)

// Inject puts a rule in force until it is spent or cleared, or the broker stops. The
// result tells how often it has acted, so that a test can show that it met the fault.
func (b *Broker) Inject(rule Rule) (fired func() int) {
	b.t.Helper()
	rules := b.running()[0].server.Rules()
	id, err := rules.Add(rule)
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
