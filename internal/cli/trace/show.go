package trace

import (
	"encoding/hex"
	"fmt"
	"time"

	"github.com/weirmq/weir/internal/audit/history"
	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/console"
)

const (
	timeLayout = "2006-01-02T15:04:05.000Z07:00"
	// shownBytes is how much of a key or a value is printed.
	shownBytes = 200
	// noteworthySpan is the uncertainty of a step's time from which it is printed.
	noteworthySpan = time.Second
)

var absences = map[console.Presence]string{
	console.Trimmed:   "no longer in the log",
	console.Compacted: "no longer in the log",
	console.Unread:    "the log could not be read",
}

func show(printer output.Printer, trace console.Trace) {
	for _, record := range trace.Records {
		showRecord(printer, trace.Topic, record)
		printer.Linef("")
	}
	if search := trace.Search; search != nil {
		printer.Linef("Offsets searched: %d. Records with the key: %d.", search.Searched, search.Matches)
		if search.Matches > int64(len(trace.Records)) {
			printer.Linef("The latest %d are shown; --limit shows more.", len(trace.Records))
		}
		if search.Removed > 0 {
			printer.Linef("Offsets that were removed, and so not searched: %d.", search.Removed)
		}
	}
	printer.Linef("The history goes back to %s.", trace.HistorySince.Format(timeLayout))
	for _, gap := range trace.Gaps {
		keeper := fmt.Sprint("Node ", gap.Node)
		if gap.Node == history.Proxy {
			keeper = "The proxy"
		}
		printer.Linef("%s may lack steps from %s to %s: %s.", keeper, gap.From.Format(timeLayout), gap.Until.Format(timeLayout), gap.Text)
	}
}

func showRecord(printer output.Printer, topic string, traced console.RecordTrace) {
	printer.Linef("%s-%d, offset %d: %s", topic, traced.Partition, traced.Offset, content(traced))
	if traced.Record != nil && traced.Record.Marker != "" {
		return
	}
	showSteps(printer, "  ", traced.Steps)
	if traced.Record != nil && traced.Record.Transaction == console.Open {
		printer.Linef("  Its transaction is still open.")
	}
	if len(traced.Groups) == 0 {
		printer.Linef("  The history shows no group or reader for it.")
	}
	for _, group := range traced.Groups {
		if group.Group == "" {
			printer.Linef("  Readers whose group is not known")
		} else {
			printer.Linef("  Group %s", group.Group)
		}
		showSteps(printer, "    ", group.Steps)
	}
	for _, finding := range traced.Findings {
		expected := ""
		if finding.Expected {
			expected = ", expected"
		}
		printer.Linef("  Finding: %s (%s, %s%s)", string(finding.Kind), string(finding.Cause), string(finding.Certainty), expected)
		printer.Linef("    %s", finding.Explanation)
		printer.Linef("    Fix: %s", finding.Fix)
	}
	for _, spot := range traced.BlindSpots {
		printer.Linef("  Blind spot: %s", spot.Explanation)
	}
}

func content(traced console.RecordTrace) string {
	switch record := traced.Record; {
	case record == nil:
		return absences[traced.Presence]
	case record.Marker != "":
		return fmt.Sprintf("a transaction's %s marker, which no application is given", record.Marker)
	default:
		return fmt.Sprintf("key %s, value %s", excerpt(record.Key), excerpt(record.Value))
	}
}

func excerpt(data *console.Bytes) string {
	if data == nil {
		return "null"
	}
	text := "0x" + hex.EncodeToString(data.Base64[:min(len(data.Base64), shownBytes)])
	if data.Text != nil {
		text = fmt.Sprintf("%.*q", shownBytes, *data.Text)
	}
	if data.Size > shownBytes {
		text += fmt.Sprintf(" (%d bytes in all)", data.Size)
	}
	return text
}

func showSteps(printer output.Printer, indent string, steps []console.Step) {
	for _, step := range steps {
		if step.OmittedBefore > 0 {
			printer.Linef("%s(%d steps are left out)", indent, step.OmittedBefore)
		}
		at, text := "at an unknown time", step.Text
		if step.At != nil {
			at = step.At.Format(timeLayout)
		}
		if step.At != nil && step.Until != nil && step.Until.Sub(*step.At) >= noteworthySpan {
			text += ", between then and " + step.Until.Format(timeLayout)
		}
		printer.Linef("%s%-24s  %s", indent, at, text)
	}
}
