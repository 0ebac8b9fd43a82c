package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/scenario"
	"github.com/weirmq/weir/internal/sim/trace"
	"github.com/weirmq/weir/internal/sim/verdict"
)

const proseColumns = 96

func seconds(millis int64) string { return fmt.Sprintf("%d.%03ds", millis/1000, millis%1000) }

// printProse wraps text under an indent.
func printProse(out output.Printer, indent, text string) {
	line := ""
	for word := range strings.FieldsSeq(text) {
		if line != "" && utf8.RuneCountInString(indent+line+word) >= proseColumns {
			out.Linef("%s%s", indent, line[1:])
			line = ""
		}
		line += " " + word
	}
	if line != "" {
		out.Linef("%s%s", indent, line[1:])
	}
}

func printTrace(out output.Printer, t *trace.Trace, overrides []string) {
	if t.Title == t.Name {
		out.Linef("%s", t.Name)
	} else {
		out.Linef("%s: %s", t.Name, t.Title)
	}
	if len(overrides) > 0 {
		printProse(out, "", "With "+strings.Join(overrides, ", ")+". The narration is of the scenario as written; the events and the verdict are of this run.")
	}
	if len(t.Settings) > 0 {
		out.Linef("")
	}
	for _, setting := range t.Settings {
		out.Linef("  %s", describeSetting(setting))
	}
	printTimeline(out, t)
	out.Linef("\nVerdict at %s", seconds(t.DurationMillis))
	printVerdict(out, t.Outcome, t.Writes)
	for _, a := range t.Actors {
		if writes := t.Facts["actor "+a.Name+" writes"]; a.Type == scenario.Producer && a.Name != scenario.Writer {
			out.Linef("  producer %s: %s to write and commit", a.Name, writes)
		}
	}
	if t.Takeaway != "" {
		out.Linef("\nTakeaway")
		printProse(out, "  ", t.Takeaway)
	}
}

func describeSetting(setting trace.Setting) string {
	holders := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(setting.Values)) {
		holders[setting.Values[name]] = append(holders[setting.Values[name]], name)
	}
	var parts []string
	for _, value := range slices.Sorted(maps.Keys(holders)) {
		part := value
		if value == "" {
			part = "unset"
		}
		if len(holders) > 1 {
			part += " (" + strings.Join(holders[value], ", ") + ")"
		}
		parts = append(parts, part)
	}
	return setting.Name + " = " + strings.Join(parts, ", ")
}

// printTimeline puts each step above the events of its time, and each time once.
func printTimeline(out output.Printer, t *trace.Trace) {
	width := len("broker")
	steps := t.Steps
	shown := int64(-1)
	for _, a := range t.Actors {
		width = max(width, len(a.Name))
	}
	narrate := func(until int64) {
		for ; len(steps) > 0 && steps[0].AtMillis <= until; steps, shown = steps[1:], -1 {
			out.Linef("\n%d. %s (%s)", len(t.Steps)-len(steps)+1, steps[0].Title, seconds(steps[0].AtMillis))
			printProse(out, "   ", steps[0].Text)
		}
	}
	for _, e := range t.Events {
		narrate(e.AtMillis)
		if e.Text == "" {
			continue
		} else if shown < 0 {
			out.Linef("")
		}
		stamp := ""
		if e.AtMillis != shown {
			stamp, shown = seconds(e.AtMillis), e.AtMillis
		}
		out.Linef("%11s  %s  %s", stamp, fmt.Sprintf("%-*s", width, e.Actor), e.Text)
	}
	narrate(t.DurationMillis)
}

func printVerdict(out output.Printer, groups map[string]*verdict.Group, topics map[string]*verdict.Topic) {
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		g, waiting := groups[name], ""
		if len(g.Waiting) > 0 {
			waiting = fmt.Sprintf(", %d still to come", len(g.Waiting))
		}
		out.Linef("  group %s: %d processed once, %d lost, %d duplicated%s", name, g.Once, len(g.Lost), len(g.Duplicated), waiting)
		for _, r := range g.Reasons {
			offsets := fmt.Sprintf("offsets %d-%d", r.FirstOffset, r.LastOffset)
			if r.FirstOffset == r.LastOffset {
				offsets = fmt.Sprintf("offset %d", r.FirstOffset)
			}
			out.Linef("    %s: %s of %s-%d (%s)", r.Kind, offsets, r.Topic, r.Partition, r.Cause)
			printProse(out, "      ", r.Explanation)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		if t := topics[name]; len(t.Repeated) > 0 {
			out.Linef("  topic %s: a producer's retry stored a second copy at %s", name, trace.Places(t.Repeated, client.Partition{}))
		}
		if t := topics[name]; len(t.Missing) > 0 {
			out.Linef("  topic %s: reported as sent, and never stored: %s", name, strings.Join(t.Missing, ", "))
		}
	}
}
