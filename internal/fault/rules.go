package fault

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
)

// MaxRules bounds a set, as each request is held against every rule.
const MaxRules = 256

// Rules is a set of rules, safe for concurrent use. Its Judge is a Hook.
type Rules struct {
	observer event.Observer

	mu     sched.Mutex
	active []*entry
	lastID int
}

// Status is a rule and what it has done.
type Status struct {
	ID int
	Rule
	Matched, Fired int
}

// Spent reports whether the rule will act no more.
func (s Status) Spent() bool { return s.Count > 0 && s.Fired >= s.Count }

type entry struct {
	Status
	random *rand.Rand
}

// Injected is a rule acting on a request.
type Injected struct {
	event.Client
	RuleID int
	Action Action
	API    string
}

func (Injected) Kind() string { return "fault" }

// NewRules returns an empty set. The observer may be nil.
func NewRules(host sched.Host, observer event.Observer) *Rules {
	r := &Rules{observer: observer}
	r.mu.Init(host, sched.RankLeaf)
	return r
}

// Add puts a rule in force, and returns its id. In a full set it takes the place
// of the oldest that is spent.
func (r *Rules) Add(rule Rule) (id int, err error) {
	if err := rule.Validate(); err != nil {
		return 0, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.active) == MaxRules {
		at := slices.IndexFunc(r.active, func(e *entry) bool { return e.Spent() })
		if at < 0 {
			return 0, fmt.Errorf("%d fault rules are in force, which is the limit; clear them first", MaxRules)
		}
		r.active = slices.Delete(r.active, at, at+1)
	}
	r.lastID++
	r.active = append(r.active, &entry{Status{ID: r.lastID, Rule: rule}, rand.New(rand.NewPCG(rule.Seed, 0))})
	return r.lastID, nil
}

// List returns the rules, oldest first, with those that are spent.
func (r *Rules) List() []Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := make([]Status, len(r.active))
	for i, e := range r.active {
		all[i] = e.Status
	}
	return all
}

// Counter returns a function that tells how often a rule in the set has acted, even
// after it is withdrawn.
func (r *Rules) Counter(id int) (fired func() int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	counted := new(entry)
	if at := slices.IndexFunc(r.active, func(e *entry) bool { return e.ID == id }); at >= 0 {
		counted = r.active[at]
	}
	return func() int {
		r.mu.Lock()
		defer r.mu.Unlock()
		return counted.Fired
	}
}

// Remove withdraws one rule, and reports whether it was there.
func (r *Rules) Remove(id int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := len(r.active)
	r.active = slices.DeleteFunc(r.active, func(e *entry) bool { return e.ID == id })
	return len(r.active) < before
}

// Clear withdraws every rule. A delay that has begun runs its course.
func (r *Rules) Clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.active = nil
}

// Judge lets every rule that matches act. Delays add up.
func (r *Rules) Judge(request Request) (verdict Verdict) {
	var injected []Injected
	r.mu.Lock()
	for _, e := range r.active {
		if e.Spent() || !e.matches(request) {
			continue
		}
		e.Matched++
		if e.Matched > e.Skip && (e.Probability == 0 || e.random.Float64() < e.Probability) {
			e.Fired++
			e.apply(&verdict, request.Body)
			injected = append(injected, Injected{Client: request.Client, RuleID: e.ID, Action: e.Action, API: kmsg.NameForKey(request.Body.Key())})
		}
	}
	r.mu.Unlock()
	for _, e := range injected {
		r.observer.Emit(request.Now, e)
	}
	return verdict
}
