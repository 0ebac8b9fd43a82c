package playground

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"

	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/sim/scenario"
)

// A budget is looked at between steps, so these keep any one step small.
const (
	maxChanges    = 50
	maxTextBytes  = 256 << 10 // with aliases written out
	maxValueBytes = 2 << 10
	maxPartitions = 64 // at time 0, over all topics
)

// admit refuses a scenario that could take much memory or time within one step.
func admit(s *scenario.Scenario) error {
	const advice = "; download it and use `weir sim run`"
	total, longest := measure(reflect.ValueOf(s))
	partitions := 0
	for _, t := range s.Topics {
		partitions += t.Partitions
	}
	switch {
	case total > maxTextBytes:
		return fmt.Errorf("with its aliases written out the scenario has more than the playground's %d KiB of text"+advice, maxTextBytes>>10)
	case longest > maxValueBytes:
		return fmt.Errorf("a record or a text is longer than the playground's %d bytes"+advice, maxValueBytes)
	case partitions > maxPartitions:
		return fmt.Errorf("the topics have %d partitions, and the playground draws %d"+advice, partitions, maxPartitions)
	}
	for _, name := range s.Broker.Names() {
		if !harmless(name) {
			return fmt.Errorf("the playground takes the broker's settings for times, topics and groups, and not %s"+advice, name)
		}
	}
	return nil
}

// harmless lists what is allowed, so that a new setting that sizes a buffer or names a file is not.
func harmless(brokerSetting string) bool {
	defaults := func(d *config.Definition) bool { return d.Broker == brokerSetting }
	return regexp.MustCompile(`\.(ms|minutes|hours|enable|assignors|policy|prefix)$|^group\..*\.(size|limit|locks)$|^group\.max\.size$`).MatchString(brokerSetting) ||
		slices.ContainsFunc(config.Definitions(config.Topic), defaults) || slices.ContainsFunc(config.Definitions(config.Group), defaults)
}

// measure returns the bytes of all the text in a value, and of its longest piece.
func measure(v reflect.Value) (total, longest int) {
	add := func(inner reflect.Value) {
		bytes, piece := measure(inner)
		total, longest = total+bytes+1, max(longest, piece)
	}
	switch v.Kind() {
	case reflect.String:
		return v.Len(), v.Len()
	case reflect.Pointer:
		add(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			add(v.Field(i))
		}
	case reflect.Slice:
		for i := range v.Len() {
			add(v.Index(i))
		}
	case reflect.Map:
		for pairs := v.MapRange(); pairs.Next(); {
			add(pairs.Value())
		}
	}
	return total, longest
}
