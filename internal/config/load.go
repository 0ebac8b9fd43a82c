package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/textfile"
)

// Assignment is one broker setting as an operator gave it.
type Assignment struct {
	Name, Value string
	// Origin says where, for messages: "server.properties line 3".
	Origin string
}

// ParseFile reads a server.properties that was saved under path.
func ParseFile(path string, data []byte) ([]Assignment, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	properties, err := textfile.ParseProperties(text)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	var assignments []Assignment
	for _, p := range properties {
		name := p.Key
		if lower := strings.ToLower(name); isBrokerName(lower) {
			name = lower
		}
		assignments = append(assignments, Assignment{name, p.Value, fmt.Sprintf("%s line %d", path, p.Line)})
	}
	return assignments, nil
}

// ParseEnvironment picks the settings out of NAME=VALUE pairs: KAFKA_NUM_PARTITIONS
// is num.partitions. A variable that neither is nor resembles a setting is skipped.
func ParseEnvironment(environ []string) []Assignment {
	var assignments []Assignment
	for _, pair := range slices.Sorted(slices.Values(environ)) {
		variable, value, _ := strings.Cut(pair, "=")
		rest, found := strings.CutPrefix(variable, "KAFKA_")
		if !found {
			continue
		}
		name := strings.NewReplacer("___", "-", "__", "_", "_", ".").Replace(strings.ToLower(rest))
		if isBrokerName(name) || nearest(Broker, name) != "" {
			assignments = append(assignments, Assignment{name, value, "environment variable " + variable})
		}
	}
	return assignments
}

func isBrokerName(name string) bool {
	inKafka, _ := kafkaSetting(name)
	return inKafka || Lookup(Broker, name) != nil
}

// Load makes the static layer. A later assignment beats an earlier one. It also
// returns, for one warning, the settings that have no effect.
func Load(assignments []Assignment) (values Values, ignored []string, err error) {
	var static Overrides
	for i, a := range assignments {
		if slices.ContainsFunc(assignments[i+1:], func(later Assignment) bool { return later.Name == a.Name }) {
			continue
		}
		if err := a.check(); err != nil {
			if strings.HasPrefix(a.Value, `"`) || strings.HasPrefix(a.Value, "'") {
				err = fmt.Errorf("the value of %s is in quotes, which count as part of it; remove them", a.Name)
			}
			if a.Origin != "" {
				err = fmt.Errorf("%s: %w", a.Origin, err)
			}
			return Values{}, nil, err
		}
		d := settingNamed(a.Name)
		if d != nil {
			static = static.With(Broker, a.Name, a.Value)
		}
		if d == nil || HasNoEffect(Broker, d.Name, a.Value) {
			ignored = append(ignored, a.ignoredNote())
		}
	}
	static = mirrorNodeID(static)
	values = Values{node: resolve(static, Overrides{}, Overrides{})}
	if err := values.Validate(Broker); err != nil {
		return Values{}, nil, withOrigins(err, assignments)
	}
	return values, ignored, nil
}

// mirrorNodeID makes node.id and its older name agree.
func mirrorNodeID(static Overrides) Overrides {
	id := NodeID.definition.Default
	if entry := static.find(NodeID.definition); entry != nil {
		id = entry.text
	} else if entry := static.find(brokerID.definition); entry != nil && entry.value != -1 {
		id = entry.text
	}
	return static.With(Broker, NodeID.Name(), id).With(Broker, brokerID.Name(), id)
}

func (a Assignment) check() error {
	if d := settingNamed(a.Name); d != nil {
		return d.check(a.Value)
	}
	return refuseUnsafe(a.Name, strings.TrimSpace(a.Value))
}

func (a Assignment) ignoredNote() string {
	if isBrokerName(a.Name) {
		return a.Name
	}
	// A stray line may be half of a password, so only what could be a name is repeated.
	if meant := nearest(Broker, a.Name); meant != "" {
		return fmt.Sprintf("%s (did you mean %s?)", a.Name, meant)
	} else if strings.Trim(a.Value, "=") == "" && a.Origin != "" { // the last line of a PEM key may end in ==
		return a.Origin + " (not KEY=VALUE)"
	}
	return fmt.Sprintf("%.100s (unknown)", a.Name)
}

// withOrigins adds to a conflict between settings where the ones that it names were given.
func withOrigins(err error, assignments []Assignment) error {
	words := strings.FieldsFunc(err.Error(), func(r rune) bool { return strings.ContainsRune(" ,;:", r) })
	var origins []string
	for _, a := range slices.Backward(assignments) {
		if i := slices.Index(words, a.Name); i >= 0 && a.Origin != "" {
			origins = append(origins, a.Origin)
			words = slices.DeleteFunc(words, func(word string) bool { return word == a.Name })
		}
	}
	if len(origins) == 0 {
		return err
	}
	slices.Reverse(origins)
	return fmt.Errorf("%s: %w", strings.Join(origins, " and "), err)
}

// refuseUnsafe refuses the settings that Weir lacks and whose being ignored would break a promise to the operator.
func refuseUnsafe(name, value string) error {
	var reason string
	switch {
	case value == "":
	case whyUnsafe(name, value) != "":
		reason = whyUnsafe(name, value)
	case name == "create.topic.policy.class.name", name == "alter.config.policy.class.name":
		reason = "Weir cannot run Java classes, so the policy would not be enforced"
	case name == "remote.log.storage.system.enable" && strings.EqualFold(value, "true"):
		reason = "Weir has no tiered storage, so nothing would be copied off this disk"
	case name == "process.roles" && !slices.Contains(splitList(value), "broker"):
		reason = "every Weir node is a broker, and needs no separate controller"
	case name == "controller.quorum.voters" && len(splitList(value)) > 1:
		reason = "Weir does not join a KRaft quorum, so each of these nodes would keep its own topics"
	}
	if reason == "" {
		return nil
	}
	return fmt.Errorf("%s cannot be honoured: %s; remove the setting to run without it", name, reason)
}
