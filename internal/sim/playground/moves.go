package playground

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/sim/scenario"
)

const (
	addConsumer = "add-consumer"
	// aftermath is how long a run goes on after a move, so that its effects are seen.
	aftermath = 8 * time.Second
)

// Move is one thing done in free play. It leaves all that came before it as it was.
type Move struct {
	AtMillis int64 `json:"at_ms"`
	// Do is add-consumer, or an action of the timeline.
	Do    string `json:"do"`
	Actor string `json:"actor,omitempty"`
	// Node is a number, in a cluster.
	Node string `json:"node,omitempty"`
	// Group is the one that a consumer joins. A new one reads Topic from its start.
	Group   string   `json:"group,omitempty"`
	Topic   string   `json:"topic,omitempty"`
	Records []string `json:"records,omitempty"`
	API     string   `json:"api,omitempty"`
}

// apply changes s, which is complete and stays so.
func (m Move) apply(s *scenario.Scenario) error {
	if m.AtMillis < 0 || m.AtMillis > scenario.MaxDuration.Milliseconds() {
		return fmt.Errorf("a move must be within the first %v", scenario.MaxDuration)
	}
	at, after := time.Duration(m.AtMillis)*time.Millisecond, aftermath
	switch m.Do {
	case addConsumer:
		s.Actors = append(s.Actors, m.consumer(s, at))
	case scenario.Write:
		// A producer of its own, as the scenario's may be busy, dead or in a transaction.
		m.Actor = cmp.Or(m.Actor, "you")
		if s.Actor(m.Actor) == nil {
			s.Actors = append(s.Actors, scenario.Actor{Name: m.Actor, Type: scenario.Producer, Start: at})
		} else if writer := s.Actor(m.Actor); writer.Start > at {
			writer.Start = at
		}
	case scenario.Crash:
		if m.Node == "" {
			after += s.LongestSession()
		}
	}
	if m.Do != addConsumer {
		s.Timeline = append(s.Timeline, scenario.Action{At: at, Do: m.Do, Actor: m.Actor, Node: m.Node, Topic: m.Topic, Records: m.Records, API: m.API})
	}
	s.Expect, s.Duration = nil, min(max(s.Duration, at+after), scenario.MaxDuration)
	*s = *s.Complete()
	return nil
}

// consumer is like the first member of its group, but for what must be its own.
func (m Move) consumer(s *scenario.Scenario, at time.Duration) scenario.Actor {
	added := scenario.Actor{Type: scenario.Consumer, Config: scenario.Settings{"group.id": m.Group, "auto.offset.reset": "earliest"}}
	if i := slices.IndexFunc(s.Actors, func(a scenario.Actor) bool { return a.Group() == m.Group && m.Group != "" }); i >= 0 {
		added = s.Actors[i]
	} else if m.Topic != "" {
		added.Topics = []string{m.Topic}
	}
	added.Config = maps.Clone(added.Config)
	added.Start = at
	added.Polls = nil
	for number := 1; added.Name == "" || s.Actor(added.Name) != nil; number++ {
		added.Name = fmt.Sprint("new-", number)
	}
	for _, identity := range []string{"client.id", "group.instance.id", "transactional.id"} {
		if added.Config[identity] != "" {
			added.Config[identity] = added.Name
		}
	}
	return added
}
