package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/sim/client"
)

func settingNames(scope config.Scope) []string {
	return names(config.Definitions(scope), func(d *config.Definition) string { return d.Name })
}

// Properties lists the client properties that a type of actor honours.
func Properties(actorType string) []client.Property {
	switch actorType {
	case Producer:
		return client.ProducerProperties()
	case Consumer:
		return client.ConsumerProperties()
	case ShareConsumer:
		return client.ShareConsumerProperties()
	}
	return slices.Concat(client.ConsumerProperties(), client.ProducerProperties())
}

func propertyNames(actorType string) []string {
	return names(Properties(actorType), func(p client.Property) string { return p.Name })
}

func allSettingNames() []string {
	return slices.Concat(propertyNames(Pipeline), propertyNames(ShareConsumer),
		settingNames(config.Topic), settingNames(config.Group), settingNames(config.Broker))
}

// For returns the actor's properties that one type of client has.
func (a *Actor) For(clientType string) client.Properties {
	picked := client.Properties{"client.id": a.Name}
	for _, name := range propertyNames(clientType) {
		if value, given := a.Config[name]; given {
			picked[name] = value
		}
	}
	return picked
}

func (c *checker) checkProperties(at string, a *Actor) {
	before := len(c.found)
	for _, name := range a.Config.Names() {
		first, _, _ := strings.Cut(name, ".")
		if slices.Contains([]string{"bootstrap", "key", "value", "ssl", "sasl", "security", "schema"}, first) {
			c.add(under(at, name), "%s has no bearing on a simulation; leave it out", name)
		} else {
			c.oneOf(under(at, name), a.Type+" property", name, propertyNames(a.Type))
		}
	}
	if len(c.found) > before {
		return
	} else if a.Type != Producer && a.Group() == "" {
		c.add(at, "%s needs a group.id in its config", a.Name)
		return
	}
	var refusals []error
	if a.Type == Producer || a.Type == Pipeline {
		refusals = append(refusals, client.CheckProducer(a.For(Producer)))
	}
	switch a.Type {
	case Consumer, Pipeline:
		refusals = append(refusals, client.CheckConsumer(a.For(Consumer)))
	case ShareConsumer:
		refusals = append(refusals, client.CheckShareConsumer(a.For(ShareConsumer)))
	}
	for _, refusal := range refusals {
		if first, ok := errors.AsType[*client.PropertyError](refusal); ok {
			c.add(under(at, first.Name), "%s of %s %s", first.Name, a.Name, first.Problem)
		}
	}
}

// Override returns a copy under settings of the forms KEY=VALUE, for wherever the
// key applies, and NAME:KEY=VALUE, for one actor, topic or group, or the broker.
// With any override the copy expects nothing.
func (s *Scenario) Override(overrides ...string) (*Scenario, error) {
	c := s.Complete()
	for _, override := range overrides {
		c.Expect = nil
		if err := c.override(override); err != nil {
			return nil, fmt.Errorf("%s: %w", override, err)
		}
	}
	var p problems
	p.check(c)
	if len(p.found) > 0 {
		return nil, fmt.Errorf("%s: %w", strings.Join(overrides, " "), p.err())
	}
	return c, nil
}

// holder is something that has settings.
type holder struct {
	name     string
	settings Settings
	valid    []string
}

func (s *Scenario) holders() []holder {
	all := []holder{{Broker, s.Broker, settingNames(config.Broker)}}
	for _, t := range s.Topics {
		all = append(all, holder{t.Name, t.Config, settingNames(config.Topic)})
	}
	for _, g := range s.Groups {
		all = append(all, holder{g.Name, g.Config, settingNames(config.Group)})
	}
	for _, a := range s.Actors {
		all = append(all, holder{a.Name, a.Config, propertyNames(a.Type)})
	}
	return all
}

func (s *Scenario) override(text string) error {
	key, value, found := strings.Cut(text, "=")
	if !found {
		return errors.New("write KEY=VALUE or NAME:KEY=VALUE")
	}
	holders := s.holders()
	target, rest, named := strings.Cut(strings.TrimSpace(key), ":")
	key = target
	if named {
		all := names(holders, func(h holder) string { return h.name })
		// A group's name also stands for its members.
		holders = slices.DeleteFunc(holders, func(h holder) bool { return h.name != target && h.settings["group.id"] != target })
		key = rest
		if len(holders) == 0 || target == "" {
			return Unknown("actor, topic or group", target, all)
		}
	}
	var valid []string
	for _, h := range holders {
		valid = append(valid, h.valid...)
		if slices.Contains(h.valid, key) {
			h.settings[key] = value
		}
	}
	if !slices.Contains(valid, key) && slices.Contains(allSettingNames(), key) {
		return fmt.Errorf("%s applies to nothing there; `weir sim show` prints the scenario's actors", key)
	} else if !slices.Contains(valid, key) {
		return Unknown("setting", key, valid)
	}
	s.Groups = slices.DeleteFunc(s.Groups, func(g Group) bool {
		topics, _ := s.Reads(g.Name)
		return len(topics) == 0 // an override of group.id has emptied it
	})
	*s = *s.Complete()
	s.moveGroupTimers()
	return nil
}

// moveGroupTimers follows a change to group.protocol=consumer, under which the
// session is the group's setting and the broker assigns.
func (s *Scenario) moveGroupTimers() {
	for _, a := range s.Actors {
		if !a.Has("group.protocol", "consumer") || s.Group(a.Group()) == nil {
			continue
		}
		group := s.Group(a.Group()).Config
		if session := a.Config["session.timeout.ms"]; session != "" {
			group["consumer.session.timeout.ms"] = session
			s.Broker["group.consumer.min.session.timeout.ms"] = cmp.Or(s.Broker["group.consumer.min.session.timeout.ms"], "1000")
		}
		if heartbeat := a.Config["heartbeat.interval.ms"]; heartbeat != "" {
			group["consumer.heartbeat.interval.ms"] = heartbeat
		}
		delete(a.Config, "session.timeout.ms")
		delete(a.Config, "heartbeat.interval.ms")
		delete(a.Config, "partition.assignment.strategy")
	}
}

// ValuesOf returns a setting's value on everything that it applies to, defaults
// included, and its choices if they are few. The scenario must be complete.
func (s *Scenario) ValuesOf(name string) (values map[string]string, choices []string) {
	values, fallback := map[string]string{}, ""
	for _, scope := range []config.Scope{config.Broker, config.Topic, config.Group} {
		if d := config.Lookup(scope, name); d != nil {
			fallback = cmp.Or(s.Broker[d.Broker], d.Default)
		}
	}
	for _, p := range slices.Concat(Properties(Pipeline), Properties(ShareConsumer)) {
		if p.Name == name {
			fallback, choices = p.Default, p.Choices
		}
	}
	for _, h := range s.holders() {
		if slices.Contains(h.valid, name) {
			values[h.name] = cmp.Or(h.settings[name], fallback)
		}
	}
	return values, choices
}

// LongestSession is the most time that a group can take to notice a death. The
// scenario must be complete.
func (s *Scenario) LongestSession() time.Duration {
	var longest time.Duration
	for _, name := range []string{"session.timeout.ms", "consumer.session.timeout.ms", "share.record.lock.duration.ms"} {
		values, _ := s.ValuesOf(name)
		for _, a := range s.Actors {
			applies := map[string]bool{
				"session.timeout.ms":            !a.Has("group.protocol", "consumer"),
				"consumer.session.timeout.ms":   a.Has("group.protocol", "consumer"),
				"share.record.lock.duration.ms": a.Type == ShareConsumer,
			}[name]
			if millis, err := strconv.Atoi(cmp.Or(values[a.Name], values[a.Group()])); err == nil && applies {
				longest = max(longest, time.Duration(millis)*time.Millisecond)
			}
		}
	}
	return longest
}
