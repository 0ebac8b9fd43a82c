package audit

import (
	"fmt"
	"slices"
	"strings"
)

// Pattern matches the findings of a kind, or those of a kind with one cause.
type Pattern struct {
	Kind  Kind
	Cause Cause // may be empty
}

// ParsePattern reads KIND or KIND/CAUSE, in any letter case.
func ParsePattern(text string) (Pattern, error) {
	kindName, causeName, hasCause := strings.Cut(text, "/")
	kind, err := ParseKind(kindName)
	if err != nil || !hasCause {
		return Pattern{Kind: kind}, err
	}
	var causes []Cause
	for _, w := range Wordings {
		if w.Kind == kind {
			causes = append(causes, w.Cause)
		}
	}
	cause := Cause(strings.ToLower(strings.TrimSpace(causeName)))
	if !slices.Contains(causes, cause) {
		return Pattern{}, fmt.Errorf("%q is no cause of %s; its causes are %v", causeName, kind, causes)
	}
	return Pattern{kind, cause}, nil
}

// ParsePatterns reads each of some texts.
func ParsePatterns(texts []string) (patterns []Pattern, err error) {
	for _, text := range texts {
		pattern, err := ParsePattern(text)
		if err != nil {
			return nil, err
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

// ParseExceptions is ParsePatterns for those that a gate allows. Each needs a cause,
// as a gate that allowed a whole kind could never fail on it.
func ParseExceptions(texts []string) ([]Pattern, error) {
	patterns, err := ParsePatterns(texts)
	for _, p := range patterns {
		if p.Cause == "" {
			return nil, fmt.Errorf("%s needs a cause, as in redelivered/takeover", p)
		}
	}
	return patterns, err
}

func (p Pattern) String() string {
	if p.Cause == "" {
		return string(p.Kind)
	}
	return string(p.Kind) + "/" + string(p.Cause)
}

// Gate says which findings fail a test.
type Gate struct {
	// A kind alone in FailOn matches only findings that are not expected. With a cause it matches those too.
	FailOn, Allow []Pattern
	// Filter is the one that the report was asked for with.
	Filter Filter
}

// Outcome is a gate's verdict. It passes only if both lists are empty.
type Outcome struct {
	Failing []Finding
	// Blind has the reasons for which findings that would fail the gate may be missing.
	Blind []string
}

// Judge applies the gate to a report.
func (g Gate) Judge(r Report) (outcome Outcome) {
	for _, f := range r.Findings {
		fails := slices.ContainsFunc(g.FailOn, func(p Pattern) bool {
			return p.Kind == f.Kind && (p.Cause == f.Cause || p.Cause == "" && !f.Expected)
		})
		if fails && !slices.Contains(g.Allow, Pattern{f.Kind, f.Cause}) {
			outcome.Failing = append(outcome.Failing, f)
		}
	}
	for _, spot := range r.BlindSpots {
		if slices.ContainsFunc(spot.Kinds, g.failsOn) {
			outcome.Blind = append(outcome.Blind, spot.Explanation+" "+spot.Fix)
		}
	}
	for _, kind := range Kinds {
		if !g.failsOn(kind) {
			continue
		}
		reason := g.lackOfCoverage(kind, r.Covered)
		if reason != "" && !slices.Contains(outcome.Blind, reason) {
			outcome.Blind = append(outcome.Blind, reason)
		}
	}
	return outcome
}

func (g Gate) failsOn(kind Kind) bool {
	return slices.ContainsFunc(g.FailOn, func(p Pattern) bool { return p.Kind == kind })
}

// lackOfCoverage says why a report could hold no finding of a kind, or nothing if it could.
func (g Gate) lackOfCoverage(kind Kind, covered Coverage) string {
	filter := g.Filter
	since := ""
	if filter.Since > 0 {
		since = " since the mark"
	}
	where := ""
	if filter.Topic != "" {
		where = fmt.Sprintf(" of topic %q", filter.Topic)
	}
	hasReader := len(covered.Readers) > 0
	switch {
	case filter.Topic != "" && len(covered.Topics) == 0 && !hasReader:
		return fmt.Sprintf("There is no topic %q, or you may not describe it. Check its name.", filter.Topic)
	case kind == DuplicateWrite:
		return g.lackOfDigests(covered.Topics)
	case kind == Archived && hasReader && !slices.ContainsFunc(covered.Readers, func(r ReaderCoverage) bool { return r.Shared }):
		return fmt.Sprintf("Only share groups archive records, and none has read any partition%s%s.", where, since)
	case hasReader:
		return ""
	case filter.Group != "":
		return fmt.Sprintf("No member of group %q has read any partition%s%s. Check its name, and that its consumers subscribe.", filter.Group, where, since)
	case kind == AbortedRead && slices.ContainsFunc(covered.Topics, func(t TopicCoverage) bool { return t.Read }):
		return ""
	default:
		return fmt.Sprintf("No group has read any partition%s%s. Check that the consumers ran against this broker, and that they subscribe.", where, since)
	}
}

func (g Gate) lackOfDigests(topics []TopicCoverage) string {
	const maxNamed = 5
	if g.Filter.Group != "" {
		return "A duplicate write belongs to no group, so it cannot be looked for in one. Name only a topic."
	}
	if len(topics) == 0 {
		return "There is no topic in which to look for duplicate writes."
	}
	var off []string
	for _, topic := range topics {
		if !topic.DuplicateWrites {
			off = append(off, topic.Topic)
		}
	}
	if len(off) == 0 {
		if !slices.ContainsFunc(topics, func(t TopicCoverage) bool { return t.WritesCompared }) {
			return "No write has been checked for duplicates. Write after weir.audit.duplicate.writes is set, and after the mark or the last restart."
		}
		return ""
	}
	names := strings.Join(off[:min(len(off), maxNamed)], ", ")
	if len(off) > maxNamed {
		names += fmt.Sprintf(" and %d more", len(off)-maxNamed)
	}
	return fmt.Sprintf("Duplicate writes are not looked for in %s. Set weir.audit.duplicate.writes=true there before writing, or name a topic that has it.", names)
}
