package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/base/textfile"
)

// Assignment is one broker setting as an operator gave it.
type Assignment struct {
	Name, Value string
	// Origin says where, for messages: "server.properties line 3".
	Origin string
	// Variable is the environment variable that gave it, if one did.
	Variable string
}

// FromVariable is the assignment that an environment variable makes.
func FromVariable(variable, name, value string) Assignment {
	return Assignment{Name: name, Value: value, Origin: "environment variable " + variable, Variable: variable}
}

// IsBitnamis tells whether one of the variables of Bitnami's image gave it.
func (a Assignment) IsBitnamis() bool {
	_, isBitnami := SettingOfVariable(a.Variable)
	return isBitnami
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
		assignments = append(assignments, Assignment{Name: name, Value: p.Value, Origin: path + " " + p.Place()})
	}
	return assignments, nil
}

// ParseEnvironment picks the settings out of NAME=VALUE pairs: KAFKA_NUM_PARTITIONS is num.partitions, and so is
// Bitnami's KAFKA_CFG_NUM_PARTITIONS, which beats it. Other programs have KAFKA_ variables too, so one that neither is
// nor resembles a setting is skipped.
func ParseEnvironment(environ []string) []Assignment {
	var common, bitnami []Assignment
	for _, pair := range slices.Sorted(slices.Values(environ)) {
		variable, value, _ := strings.Cut(pair, "=")
		name, isBitnami := SettingOfVariable(variable)
		assignment := FromVariable(variable, name, value)
		switch {
		case name == "":
		case isBitnami:
			bitnami = append(bitnami, assignment)
		case isBrokerName(name), strings.HasPrefix(name, "config.providers."), resemblesSetting(name):
			common = append(common, assignment)
		}
	}
	return append(common, bitnami...)
}

func resemblesSetting(name string) bool {
	return !isClientName(name) && (nearest(Broker, name) != "" || slipFor(name) != "")
}

// SettingOfVariable returns the name that an environment variable spells, or "" if it lacks the prefix.
func SettingOfVariable(variable string) (name string, isBitnami bool) {
	rest, found := strings.CutPrefix(variable, "KAFKA_")
	if !found {
		return "", false
	}
	rest, isBitnami = strings.CutPrefix(rest, "CFG_")
	return strings.NewReplacer("___", "-", "__", "_", "_", ".").Replace(strings.ToLower(rest)), isBitnami
}

// IsSetting tells whether Weir has a broker setting of that name, which may have a listener's prefix.
func IsSetting(name string) bool { return settingNamed(name) != nil }

func isBrokerName(name string) bool {
	inKafka, _ := kafkaSetting(name)
	return inKafka || Lookup(Broker, name) != nil
}

// Load makes the static layer. A later assignment beats an earlier one. It also
// returns, for one warning, the settings that have no effect.
func Load(assignments []Assignment) (values Values, ignored []string, err error) {
	inForce := lastOfEach(assignments)
	var static Overrides
	for _, a := range inForce {
		if err := a.check(); err != nil && !isForUnlistedMechanism(a.Name, inForce) {
			return Values{}, nil, a.explain(err)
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
	if err := cmp.Or(values.Validate(Broker), values.checkProtocolsMeant(inForce)); err != nil {
		return Values{}, nil, withOrigins(err, inForce)
	}
	return values, ignored, nil
}

// lastOfEach leaves out the assignments that a later one beats.
func lastOfEach(assignments []Assignment) []Assignment {
	last := map[string]int{}
	for i, a := range assignments {
		last[foldOverride(a.Name)] = i
	}
	var inForce []Assignment
	for i, a := range assignments {
		if last[foldOverride(a.Name)] == i {
			inForce = append(inForce, a)
		}
	}
	return inForce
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
	if !isBrokerName(a.Name) {
		return refuseSlip(a.Name, strings.TrimSpace(a.Value))
	}
	return refuseUnhonoured(a.Name, strings.TrimSpace(a.Value))
}

// explain says where a refused assignment was given, and names quotes as the likely cause if it has them.
func (a Assignment) explain(refusal error) error {
	if strings.HasPrefix(a.Value, `"`) || strings.HasPrefix(a.Value, "'") {
		refusal = fmt.Errorf("the value of %s is in quotes, which count as part of it; remove them", a.Name)
	}
	if a.Origin == "" {
		return refusal
	}
	return fmt.Errorf("%s: %w", a.Origin, refusal)
}

func (a Assignment) ignoredNote() string {
	if isBrokerName(a.Name) {
		return a.Name
	}
	// A stray line may be half of a password, so only what could be a name is repeated.
	if meant := nearest(Broker, a.Name); meant != "" {
		return fmt.Sprintf("%s (did you mean %s?)", a.Name, meant)
	}
	if strings.Trim(a.Value, "=") == "" && a.Origin != "" { // the last line of a PEM key may end in ==
		return a.Origin + " (not KEY=VALUE)"
	}
	return fmt.Sprintf("%.100s (unknown)", a.Name)
}
