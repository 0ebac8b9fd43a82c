package fault

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Verb is what an intervention does. Users know these as actions.
type Verb string

// docs/faults.md describes each of the verbs.
const (
	Rebalance        Verb = "rebalance"
	EvictMember      Verb = "evict-member"
	FenceProducer    Verb = "fence-producer"
	AbortTransaction Verb = "abort-transaction"
	ExpireLocks      Verb = "expire-locks"
	AdvanceClock     Verb = "advance-clock"
)

// Verbs lists them all.
var Verbs = []Verb{Rebalance, EvictMember, FenceProducer, AbortTransaction, ExpireLocks, AdvanceClock}

// MaxAdvance bounds how far the clock is moved in all, which keeps sums of times from overflowing.
const MaxAdvance = 100 * 365 * 24 * time.Hour

// Intervention is done to a broker once, where a Rule waits for requests.
type Intervention struct {
	Verb  Verb
	Group string
	// Member is a member id, an instance id or a client id. Empty is every member.
	Member          string
	TransactionalID string
	// By is how far the clock moves.
	By time.Duration
}

// Validate says what is wrong with the intervention, if anything.
func (i Intervention) Validate() error {
	if !slices.Contains(Verbs, i.Verb) {
		return fmt.Errorf("%q is not an action; choose one of %s", i.Verb, strings.Trim(fmt.Sprint(Verbs), "[]"))
	}
	for _, argument := range []struct {
		name            string
		given, optional bool
		verbs           []Verb
	}{
		{"group", i.Group != "", false, []Verb{Rebalance, EvictMember, ExpireLocks}},
		{"member", i.Member != "", true, []Verb{EvictMember}},
		{"transactional id", i.TransactionalID != "", false, []Verb{FenceProducer, AbortTransaction}},
		{"duration", i.By != 0, false, []Verb{AdvanceClock}},
	} {
		switch takes := slices.Contains(argument.verbs, i.Verb); {
		case takes && !argument.given && !argument.optional:
			return fmt.Errorf("%s needs a %s", i.Verb, argument.name)
		case !takes && argument.given:
			return fmt.Errorf("%s takes no %s", i.Verb, argument.name)
		}
	}
	if i.By < 0 || i.By > MaxAdvance {
		return fmt.Errorf("the clock moves only forward, and by at most 100 years, not by %v", i.By)
	}
	return nil
}
