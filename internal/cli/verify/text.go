package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/verify"
)

const wrapColumns = 100

var tableLayout = output.Layout{Separator: "  "}

type row struct {
	Disturbance string       `column:"DISTURBANCE"`
	Seed        uint64       `column:"SEED,,repeated"`
	Verdict     string       `column:"VERDICT"`
	Records     int          `column:"RECORDS"`
	Lost        int          `column:"LOST"`
	Duplicated  int          `column:"DUPLICATED"`
	Restarts    int          `column:"RESTARTS,,restarted"`
	Time        string       `column:"TIME"`
	Cause       verify.Cause `column:"CAUSE,,troubled"`
}

func verdictWord(run *verify.Result) string {
	switch {
	case run.Verdict == verify.Fail:
		return "FAIL"
	case run.Cause == verify.DidNotStrike:
		return "did not strike"
	}
	return string(run.Verdict)
}

// printReport tells of each cause once, at its first run, and ends with the table.
func printReport(out output.Printer, report *verify.Report) {
	told := map[verify.Cause]bool{}
	for _, run := range report.Runs {
		if run.Verdict == verify.Pass || told[run.Cause] {
			continue
		}
		told[run.Cause] = run.Verdict == verify.Fail
		out.Linef("")
		out.Linef("%s: %s (%s)", run.Disturbance, verdictWord(run), string(run.Cause))
		for _, line := range details(run) {
			out.Linef("%s", strings.TrimRight("  "+line, " "))
		}
	}
	out.Linef("")
	printTable(out, report)
	printRemarks(out, report)
	if report.Verdict == verify.Pass {
		out.Linef("")
		out.Linef("%s", summary(report))
	}
}

// details is all that is known of a run that did not pass, as lines.
func details(run *verify.Result) []string {
	// The explanation ends with the first story, which is listed with the others.
	lines := wrap(strings.TrimSuffix(run.Explanation, cmp.Or(run.Story...)))
	if len(run.Story) > 0 {
		lines = append(lines, "")
	}
	for _, story := range run.Story {
		bullet := "- "
		for _, line := range wrap(story) {
			lines = append(lines, bullet+line)
			bullet = "  "
		}
	}
	if len(run.Findings) > 0 {
		lines = append(lines, "- The audit found "+strings.Join(run.Findings, ", ")+".")
	}
	lines = append(lines, "")
	lines = append(lines, wrap("Fix: "+run.Fix)...)
	if run.Scenario != "" {
		lines = append(lines, "See it happen: weir sim run "+run.Scenario)
	}
	lines = append(lines, "Repeat this run: "+run.Replay)
	if run.Verdict == verify.Inconclusive || run.Cause == verify.SwallowedError {
		lines = append(lines, "", "The end of the application's output:")
		for _, line := range run.Output {
			lines = append(lines, "  "+strings.ReplaceAll(line, "\t", "    "))
		}
	}
	return lines
}

func wrap(text string) []string {
	var lines []string
	for word := range strings.FieldsSeq(text) {
		last := len(lines) - 1
		if last < 0 || len(lines[last])+1+len(word) > wrapColumns {
			lines = append(lines, word)
		} else {
			lines[last] += " " + word
		}
	}
	return lines
}

func printTable(out output.Printer, report *verify.Report) {
	layout := tableLayout
	layout.Show = map[string]bool{}
	var rows []row
	for _, run := range report.Runs {
		rows = append(rows, row{
			Disturbance: run.Disturbance, Seed: run.Seed, Verdict: verdictWord(run), Records: run.Records,
			Lost: len(run.Lost), Duplicated: len(run.Duplicated), Restarts: run.Restarts, Time: fmt.Sprintf("%.1f s", run.Seconds), Cause: run.Cause,
		})
		layout.Show["repeated"] = layout.Show["repeated"] || run.Seed != report.Runs[0].Seed
		layout.Show["restarted"] = layout.Show["restarted"] || run.Restarts > 0
		layout.Show["troubled"] = layout.Show["troubled"] || run.Cause != ""
	}
	out.Table(rows, layout)
}

// printRemarks gathers the disturbances that were left out for one reason, or that have the same note.
func printRemarks(out output.Printer, report *verify.Report) {
	var remarks []string
	concerned := map[string][]string{}
	add := func(remark, disturbance string) {
		if concerned[remark] == nil {
			remarks = append(remarks, remark)
		}
		if !slices.Contains(concerned[remark], disturbance) {
			concerned[remark] = append(concerned[remark], disturbance)
		}
	}
	for _, run := range report.Runs {
		for _, note := range run.Notes {
			add("Note: "+note, run.Disturbance)
		}
	}
	for _, left := range report.LeftOut {
		add("Left out, as "+left.Reason, left.Disturbance)
	}
	if len(remarks) > 0 {
		out.Linef("")
	}
	for _, remark := range remarks {
		for _, line := range wrap(remark + ": " + strings.Join(concerned[remark], ", ") + ".") {
			out.Linef("%s", line)
		}
	}
}

func summary(report *verify.Report) string {
	total := len(report.Runs)
	runs := fmt.Sprintf("%d runs", total)
	if total == 1 {
		runs = "1 run"
	}
	switch {
	case report.Verdict == verify.Fail:
		return fmt.Sprintf("%d of %s failed the check for %s", report.Count(verify.Fail), runs, report.Expect)
	case report.Count(verify.Inconclusive) > 0:
		return fmt.Sprintf("inconclusive: %d of %s could not be judged (%s)", report.Count(verify.Inconclusive), runs, report.Worst().Cause)
	case report.Verdict == verify.Inconclusive:
		return "inconclusive: none of the chosen disturbances applies to this application"
	}
	return fmt.Sprintf("Pass: %s held in %s.", report.Expect, runs)
}
