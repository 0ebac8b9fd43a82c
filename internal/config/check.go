package config

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
)

// MaxValueBytes is the longest value that a setting can have.
const MaxValueBytes = 32767

// ErrReadOnly is wrapped by the refusal to change, at run time, a broker setting that is read only at start.
var ErrReadOnly = errors.New("cannot change while the broker runs; set it in the configuration and restart")

// Check refuses a name that the scope lacks, or a value that the setting does not allow.
func Check(scope Scope, name, text string) error {
	d := Lookup(scope, name)
	if d == nil {
		return fmt.Errorf("%.100q is not a %s setting%s", name, scope, suggestion(scope, name))
	}
	return d.check(text)
}

func (d *Definition) check(text string) error {
	if len(text) > MaxValueBytes {
		return fmt.Errorf("%s is %d bytes long, and the limit is %d", d.Name, len(text), MaxValueBytes)
	}
	_, err := d.kind.parse(text)
	switch {
	case err == nil:
		return nil
	case d.Sensitive:
		return fmt.Errorf("%s %w", d.Name, err)
	default:
		return fmt.Errorf("%s %w, not %.100q", d.Name, err, text)
	}
}

// CheckDynamic is [Check] for a change at run time. It also lets through the
// broker settings that Kafka can change at run time and Weir ignores.
func CheckDynamic(scope Scope, name, text string) error {
	if scope != Broker {
		return Check(scope, name, text)
	}
	d := Lookup(scope, name)
	inKafka, _ := kafkaSetting(name)
	_, dynamicInKafka := kafkaSetting(withoutListener(name))
	switch {
	case d != nil && d.Dynamic, d == nil && !inKafka, len(text) > MaxValueBytes:
		return Check(scope, name, text)
	case settingNamed(name) != nil, !dynamicInKafka:
		return fmt.Errorf("%.200s %w", name, ErrReadOnly)
	default:
		return refuseUnhonoured(name, strings.TrimSpace(text))
	}
}

// HasNoEffect reports whether giving a setting this valid value deserves a warning that Weir ignores it.
func HasNoEffect(scope Scope, name, text string) bool {
	d := Lookup(scope, name)
	return d == nil || d.NoEffect && d.kind.canonical(text) != d.Default
}

// rule is a condition on several settings together.
type rule struct {
	scope Scope
	check func(Values) error
}

var rules []rule

// require declares a condition that must hold for the broker's values, and for
// those of every topic or group in the scope. Use it as: var _ = require(...).
// The check refuses with [conflictf], so that the message can cite the lines at fault.
func require(scope Scope, check func(Values) error) rule {
	rules = append(rules, rule{scope, check})
	return rules[len(rules)-1]
}

// Validate refuses values that are each allowed but do not go together.
func (v Values) Validate(scope Scope) error {
	for _, d := range table {
		// A topic or group answers only for what it sets itself.
		if scope == Broker && d.scope == Broker || v.own.find(d) != nil {
			if err := v.checkBounds(d); err != nil {
				return err
			}
		}
	}
	for _, r := range rules {
		if scope == Broker || scope == r.scope {
			if err := r.check(v); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v Values) checkBounds(d *Definition) error {
	if least := Lookup(Broker, d.AtLeast); least != nil && v.number(d) < v.number(least) {
		return conflictf(namesOf(d, least),
			"%s is %d, below %s, which is %d; raise the one or lower the other", d.Name, v.number(d), least.Name, v.number(least))
	}
	if most := Lookup(Broker, d.AtMost); most != nil && v.number(d) > v.number(most) {
		return conflictf(namesOf(d, most),
			"%s is %d, above %s, which is %d; lower the one or raise the other", d.Name, v.number(d), most.Name, v.number(most))
	}
	return nil
}

func (v Values) number(d *Definition) int64 {
	if span, ok := v.get(d).(time.Duration); ok {
		return span.Milliseconds()
	}
	return reflect.ValueOf(v.get(d)).Int()
}
