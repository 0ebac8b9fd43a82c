package report

import (
	"cmp"
	"fmt"
	"strings"
)

// Target bounds the median of one cell, as a multiple of the median of another, or outright if there is no other.
type Target struct {
	Own, Other Cell
	// For the reader: the first if the row has targets for several columns, the second if its column does not say it.
	OwnName, OtherName string
	AtLeast, AtMost    float64
}

// Verdict is a target with what was measured.
type Verdict struct {
	Target
	Value float64 // NaN if a cell has no samples
}

// Judge holds the table against a target.
func (t *Table) Judge(target Target) Verdict {
	v := Verdict{target, t.percentile(target.Own, 50)}
	if target.Other != (Cell{}) {
		v.Value /= t.percentile(target.Other, 50)
	}
	return v
}

// Margin is how many times better than the target the result is. Below 1, it is missed.
func (v Verdict) Margin() float64 {
	if v.AtLeast > 0 {
		return v.Value / v.AtLeast
	}
	return v.AtMost / v.Value
}

// Met is false also for what was not measured.
func (v Verdict) Met() bool {
	if v.AtLeast > 0 {
		return v.Value >= v.AtLeast
	}
	return v.Value <= v.AtMost
}

func (v Verdict) claim() string {
	aim := "at most " + Number(v.AtMost)
	if v.AtLeast > 0 {
		aim = "at least " + Number(v.AtLeast)
	}
	result := Number(v.Value)
	if v.Other != (Cell{}) {
		result += " × " + cmp.Or(v.OtherName, v.Other.Column)
	}
	return strings.TrimPrefix(fmt.Sprintf("%s, %s, aim %s", v.OwnName, result, aim), ", ")
}

func (v Verdict) String() string {
	if v.Met() {
		return "met: " + v.claim()
	}
	return "**missed**: " + v.claim()
}
