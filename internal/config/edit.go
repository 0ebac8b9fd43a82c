package config

import (
	"fmt"
	"slices"
	"strings"
)

// EditList returns a list setting's text with the items of text appended, or
// subtracted. It starts from the setting's default where current lacks it.
func EditList(scope Scope, current Overrides, name, text string, subtract bool) (string, error) {
	d := Lookup(scope, name)
	if d == nil {
		if err := CheckDynamic(scope, name, text); err != nil {
			return "", err
		}
		d = &Definition{kind: listOf().untyped()} // one of Kafka's that Weir only stores, such as metric.reporters
	}
	if d.kind.wire != TypeList {
		return "", fmt.Errorf("%s is not a list, so nothing can be appended to it or subtracted from it; set it instead", name)
	}
	old, found := current.Lookup(name)
	if !found {
		old = d.Default
	}
	items, edits := splitList(old), splitList(text)
	if !subtract {
		joined := strings.Join(append(items, edits...), ",")
		return strings.Join(splitList(joined), ","), nil // splitList drops repeats
	}
	slices.Sort(edits)
	kept := slices.DeleteFunc(items, func(item string) bool {
		_, listed := slices.BinarySearch(edits, item)
		return listed
	})
	return strings.Join(kept, ","), nil
}
