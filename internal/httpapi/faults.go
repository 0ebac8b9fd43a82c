package httpapi

import (
	"math"
	"net/http"
	"time"

	"github.com/weirmq/weir/internal/fault"
)

// Rule is a fault.Rule in JSON.
type Rule struct {
	Fault       fault.Action `json:"fault"`
	API         string       `json:"api,omitempty"`
	Topic       string       `json:"topic,omitempty"`
	Group       string       `json:"group,omitempty"`
	ClientID    string       `json:"client_id,omitempty"`
	Host        string       `json:"host,omitempty"`
	Skip        int          `json:"skip,omitempty"`
	Count       int          `json:"count,omitempty"`
	Probability float64      `json:"probability,omitempty"`
	Seed        uint64       `json:"seed,omitempty"`
	DelayMillis int64        `json:"delay_ms,omitempty"`
	Error       string       `json:"error,omitempty"`
}

// RuleOf gives a rule its JSON form.
func RuleOf(r fault.Rule) Rule {
	return Rule{
		Fault: r.Action, API: r.API, Topic: r.Topic, Group: r.Group, ClientID: r.ClientID, Host: r.Host,
		Skip: r.Skip, Count: r.Count, Probability: r.Probability, Seed: r.Seed, DelayMillis: r.Delay.Milliseconds(), Error: r.Error,
	}
}

func (r Rule) decoded() fault.Rule {
	return fault.Rule{
		Action: r.Fault, API: r.API, Topic: r.Topic, Group: r.Group, ClientID: r.ClientID, Host: r.Host,
		Skip: r.Skip, Count: r.Count, Probability: r.Probability, Seed: r.Seed, Delay: saturatingMillis(r.DelayMillis), Error: r.Error,
	}
}

// RuleStatus is a rule that was added, and what it has done.
type RuleStatus struct {
	ID int `json:"id"`
	Rule
	Matched int `json:"matched"`
	Fired   int `json:"fired"`
}

// RuleList is the rules, oldest first.
type RuleList struct {
	Rules []RuleStatus `json:"rules"`
}

// Action is a fault.Intervention in JSON.
type Action struct {
	Action          fault.Verb `json:"action"`
	Group           string     `json:"group,omitempty"`
	Member          string     `json:"member,omitempty"`
	TransactionalID string     `json:"transactional_id,omitempty"`
	ByMillis        int64      `json:"by_ms,omitempty"`
}

// Intervention is what the action asks for.
func (a Action) Intervention() fault.Intervention {
	return fault.Intervention{Verb: a.Action, Group: a.Group, Member: a.Member, TransactionalID: a.TransactionalID, By: saturatingMillis(a.ByMillis)}
}

// Outcome says in a sentence what an action did.
type Outcome struct {
	Outcome string `json:"outcome"`
}

// saturatingMillis converts milliseconds so that a huge count fails validation and does not wrap round.
func saturatingMillis(count int64) time.Duration {
	const most = math.MaxInt64 / int64(time.Millisecond)
	return time.Duration(max(-most, min(count, most))) * time.Millisecond
}

func (node Node) addRule(r *http.Request) (any, error) {
	var rule Rule
	if err := readBody(r, &rule); err != nil {
		return nil, err
	}
	if err := rule.decoded().Validate(); err != nil {
		return nil, badRequest(err)
	}
	id, err := node.Rules.Add(rule.decoded())
	return RuleStatus{ID: id, Rule: rule}, err
}

func (node Node) listRules(r *http.Request) (any, error) {
	list := RuleList{Rules: []RuleStatus{}}
	for _, status := range node.Rules.List() {
		list.Rules = append(list.Rules, RuleStatus{ID: status.ID, Rule: RuleOf(status.Rule), Matched: status.Matched, Fired: status.Fired})
	}
	_, err := readQuery(r)
	return list, err
}

// clearRules answers with the rules that it withdrew.
func (node Node) clearRules(r *http.Request) (any, error) {
	list, err := node.listRules(r)
	if err == nil {
		node.Rules.Clear()
	}
	return list, err
}

func (node Node) act(r *http.Request) (any, error) {
	var action Action
	if err := readBody(r, &action); err != nil {
		return nil, err
	}
	if err := action.Intervention().Validate(); err != nil {
		return nil, badRequest(err)
	}
	outcome, err := node.Intervene(r.Context(), action.Intervention())
	return Outcome{outcome}, err
}
