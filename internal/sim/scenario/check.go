package scenario

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/fault"
)

// Check finds the mistakes in a scenario that was built or changed in code.
func (s *Scenario) Check() error {
	var p problems
	p.check(s.Complete())
	return p.err()
}

type checker struct {
	*problems
	*Scenario
	topics, groups, actors []string
	// partitions is the most that each topic ever has.
	partitions map[string]int
	records    int
}

func (p *problems) check(s *Scenario) {
	c := checker{problems: p, Scenario: s, partitions: map[string]int{}}
	c.topics = c.distinct("/topics", names(s.Topics, func(t Topic) string { return t.Name }), MaxTopics)
	c.actors = c.distinct("/actors", names(s.Actors, func(a Actor) string { return a.Name }), MaxActors)
	c.groups = c.distinct("/groups", names(s.Groups, func(g Group) string { return g.Name }), MaxActors)
	c.limit("/timeline", "actions", len(s.Timeline), MaxActions)
	c.limit("/steps", "steps", len(s.Steps), MaxSteps)
	if s.Duration <= 0 || s.Duration > MaxDuration {
		c.add("/duration", "the duration must be above 0s and up to %v", MaxDuration)
	}
	if len(s.Topics) == 0 {
		c.add("/topics", "a scenario needs a topic")
	}
	c.checkCluster()
	if len(p.found) > 0 {
		return
	}
	c.settings("/broker", config.Broker, s.Broker)
	c.checkTopics()
	c.checkGroups()
	for i := range s.Actors {
		c.checkActor(under("/actors", i), &s.Actors[i])
	}
	for i := range s.Timeline {
		c.checkAction(under("/timeline", i), &s.Timeline[i])
	}
	c.checkStory()
}

func (c *checker) limit(at, what string, count, most int) {
	if count > most {
		c.add(at, "that makes %d %s, and the limit is %d", count, what, most)
	}
}

func (c *checker) distinct(at string, all []string, most int) []string {
	c.limit(at, last(at), len(all), most)
	legal := regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9._-]{0,199}$`)
	for i, name := range all[:min(len(all), most)] {
		if !legal.MatchString(name) {
			c.add(under(at, i), "%q cannot be a name: use up to 200 letters, digits, dots, dashes and underscores", name)
		} else if name == Broker || slices.Index(all, name) < i {
			c.add(under(at, i), "the name %s is taken; choose another", name)
		}
	}
	return all
}

func (c *checker) settings(at string, scope config.Scope, settings Settings) {
	for _, name := range settings.Names() {
		if c.oneOf(under(at, name), scope.String()+" setting", name, settingNames(scope)) {
			if err := config.Check(scope, name, settings[name]); err != nil {
				c.add(under(at, name), "%v", err)
			} else if config.HasNoEffect(scope, name, settings[name]) {
				c.add(under(at, name), "%s has no effect on Weir; leave it out", name)
			}
		}
	}
}

func (c *checker) write(at string, count int) {
	c.records += count
	c.limit(at, "records", c.records, MaxRecords)
}

func (c *checker) place(at, topic string, partition int) {
	if c.oneOf(under(at, "topic"), "topic", topic, c.topics) && (partition < 0 || partition >= c.partitions[topic]) {
		c.add(under(at, "partition"), "%s has partitions 0 to %d, and no %d", topic, c.partitions[topic]-1, partition)
	}
}

func (c *checker) checkTopics() {
	for _, a := range c.Timeline {
		if a.Do == AddPartitions {
			c.partitions[a.Topic] += max(a.Count, 1)
		}
	}
	for i, t := range c.Topics {
		at := under("/topics", i)
		c.partitions[t.Name] += t.Partitions
		c.limit(under(at, "partitions"), "partitions", c.partitions[t.Name], MaxPartitions)
		c.settings(under(at, "config"), config.Topic, t.Config)
		c.write(at, len(t.Records)+t.Count)
	}
}

func (c *checker) checkGroups() {
	for i, g := range c.Groups {
		at := under("/groups", i)
		c.settings(under(at, "config"), config.Group, g.Config)
		for j, commit := range g.Committed {
			c.place(under(under(at, "committed"), j), commit.Topic, commit.Partition)
		}
		if topics, share := c.Reads(g.Name); len(topics) == 0 {
			c.unknown(at, "actor with the group.id", g.Name, slices.DeleteFunc(names(c.Actors, func(a Actor) string { return a.Group() }), func(id string) bool { return id == "" }))
		} else if share && len(g.Committed) > 0 {
			c.add(under(at, "committed"), "a share group has no commits; set share.auto.offset.reset")
		}
	}
}

// applies checks a value's choices, and that it sets no field but those allowed.
func (c *checker) applies(at, what string, value any, allowed []string) bool {
	v, before := reflect.ValueOf(value), len(c.found)
	fields := fieldsOf(v.Type())
	for i, f := range fields {
		if len(f.choices) > 0 && (f.required || !v.Field(i).IsZero()) {
			c.oneOf(under(at, f.name), "choice of "+f.name, v.Field(i).String(), f.choices)
		}
	}
	for i, f := range fields {
		if len(c.found) == before && !f.required && !v.Field(i).IsZero() && !slices.Contains(allowed, f.name) {
			c.add(under(at, f.name), "%s takes no %s, only %s", what, f.name, strings.Join(allowed, ", "))
		}
	}
	return len(c.found) == before
}

func (c *checker) checkActor(at string, a *Actor) {
	const reading = "config start topics polls process commit special "
	allowed := map[string]string{Producer: "config start", Consumer: reading + "worker output", Pipeline: reading + "output after_abort", ShareConsumer: reading + "renew"}
	if !c.applies(at, "a "+a.Type, *a, strings.Fields(allowed[a.Type])) {
		return
	}
	c.checkProperties(under(at, "config"), a)
	for i, topic := range a.Topics {
		c.oneOf(under(under(at, "topics"), i), "topic", topic, c.topics)
	}
	if a.Output != "" || a.Type == Pipeline || slices.ContainsFunc(a.Special, func(s Special) bool { return s.Then == ThenDeadLetter }) {
		if c.oneOf(under(at, "output"), "output topic", a.Output, c.topics) && c.feeds(a.Output, a.Topics, len(c.topics)) {
			c.add(under(at, "output"), "what %s writes to %s would come back to it without end; write to another topic", a.Name, a.Output)
		}
	}
	if _, share := c.Reads(a.Group()); share && a.Type != ShareConsumer {
		c.add(under(at, "config"), "%s is a share group, which a %s cannot join; give it another group.id", a.Group(), a.Type)
	}
	if a.Start > c.Duration || !slices.IsSorted(a.Polls) || len(a.Polls) > 0 && a.Polls[0] < a.Start {
		c.add(at, "%s must start within the duration, and its polls must follow in order", a.Name)
	}
	if a.Worker && a.Commit == CommitEach || a.Type == Pipeline && a.Transactional() && a.Commit != "" {
		c.add(under(at, "commit"), "commit: %s does not go with a worker or a transactional.id; leave it out", a.Commit)
	}
	reactions := map[string]string{Consumer: "skip crash dead-letter", Pipeline: "skip crash abort", ShareConsumer: "skip crash release reject"}
	for i, special := range a.Special {
		if special.Then != "" {
			c.oneOf(under(under(at, "special"), i), "reaction of a "+a.Type, special.Then, strings.Fields(reactions[a.Type]))
		}
	}
}

// feeds reports whether records of a topic reach one of targets within so many actors.
func (c *checker) feeds(topic string, targets []string, hops int) bool {
	reached := []string{topic}
	for range hops {
		for _, a := range c.Actors {
			if a.Output != "" && !slices.Contains(reached, a.Output) && slices.ContainsFunc(a.Topics, func(t string) bool { return slices.Contains(reached, t) }) {
				reached = append(reached, a.Output)
			}
		}
	}
	return slices.ContainsFunc(targets, func(t string) bool { return slices.Contains(reached, t) })
}

func (c *checker) checkAction(at string, a *Action) {
	fields := a.fields()
	if !c.applies(at, a.Do, *a, append(fields, "at")) {
		return
	}
	if a.At > c.Duration {
		c.add(under(at, "at"), "%v is past the duration of %v", a.At, c.Duration)
	}
	if a.After != nil && (a.At != 0 || len(a.After.Parts()) != 1 || a.Actor == Broker) {
		c.add(under(at, "after"), "after takes one count, such as {processed: 2}, in place of at and for an actor")
	}
	if a.Topic != "" {
		c.place(at, a.Topic, int(a.Index()))
	}
	if a.OnNode() {
		c.checkNode(at, a)
		return
	} else if a.Actor == Broker && c.Cluster != nil {
		c.add(under(at, "actor"), "in a cluster, say node: 1 or node: all in place of actor: broker")
	}
	if slices.Contains(fields, "group") && (a.Group != "" || !a.IsFault()) {
		c.oneOf(under(at, "group"), "group", a.Group, c.groups)
	}
	ofType := func(keep func(*Actor) bool) []string {
		return slices.DeleteFunc(slices.Clone(c.actors), func(name string) bool { return !keep(c.Actor(name)) })
	}
	switch who := under(at, "actor"); a.Do {
	case Write:
		c.oneOf(who, "producer", a.Actor, ofType(func(a *Actor) bool { return a.Type == Producer }))
		c.write(at, len(a.Records)+a.Count)
		if len(a.Records)+a.Count == 0 {
			c.add(at, "a write needs records or a count")
		}
	case Begin, End, Abort:
		c.oneOf(who, "producer with a transactional.id", a.Actor, ofType(func(a *Actor) bool { return a.Type == Producer && a.Transactional() }))
	case Seek:
		c.oneOf(who, "consumer", a.Actor, ofType(func(a *Actor) bool { return a.Type == Consumer || a.Type == Pipeline }))
	case Start, Stop, Restart, Crash, Pause, Resume:
		c.oneOf(who, "actor", a.Actor, append(slices.Clone(c.actors), Broker))
	}
	if a.IsFault() {
		c.checkFault(at, a)
	}
}

func (c *checker) checkFault(at string, a *Action) {
	if a.Actor != "" {
		c.oneOf(under(at, "actor"), "actor", a.Actor, c.actors)
	}
	if _, known := fault.APINamed(a.API); !known && a.API != "" {
		var apis []string
		for key := range int16(kmsg.MaxKey + 1) {
			apis = append(apis, kmsg.NameForKey(key))
		}
		c.unknown(under(at, "api"), "API", a.API, apis)
	} else if err := a.Rule().Validate(); err != nil {
		c.add(at, "%v", err)
	}
}

func (c *checker) checkStory() {
	for i, step := range c.Steps {
		if step.At > c.Duration || i > 0 && step.At < c.Steps[i-1].At {
			c.add(under("/steps", i), "steps must be in order of time, and within the duration of %v", c.Duration)
		}
	}
	for i, name := range c.Matters {
		c.oneOf(under("/settings", i), "setting", name, allSettingNames())
	}
	for i, e := range c.Expect {
		at := under("/expect", i)
		kind, name := e.Subject()
		if kind == "" || len(e) < 2 {
			c.add(at, "an expectation names a group, an actor or a topic, and a fact about it: {group: g, lost: none}")
			continue
		}
		c.oneOf(under(at, kind), kind, name, map[string][]string{"group": c.groups, "actor": c.actors, "topic": c.topics}[kind])
		for _, fact := range Settings(e).Names() {
			if fact != kind {
				c.oneOf(under(at, fact), kind+" fact", fact, Facts(kind))
			}
		}
	}
}
