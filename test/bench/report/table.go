// Package report turns the benchmark's samples into tables and a chart, and holds them against their targets.
package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Table is the samples of one suite, by row and column, each in the order in which it first came.
type Table struct {
	Rows, Columns []string
	Samples       map[string]map[string][]float64
}

// Cell is a place in a table.
type Cell struct{ Row, Column string }

// Add takes one sample.
func (t *Table) Add(row, column string, value float64) {
	if t.Samples == nil {
		t.Samples = map[string]map[string][]float64{}
	}
	if t.Samples[row] == nil {
		t.Rows, t.Samples[row] = append(t.Rows, row), map[string][]float64{}
	}
	if !slices.Contains(t.Columns, column) {
		t.Columns = append(t.Columns, column)
	}
	t.Samples[row][column] = append(t.Samples[row][column], value)
}

// percentile is NaN for a cell without samples.
func (t *Table) percentile(c Cell, percent int) float64 {
	values := slices.Sorted(slices.Values(t.Samples[c.Row][c.Column]))
	if len(values) == 0 {
		return math.NaN()
	}
	return values[((len(values)-1)*percent+50)/100]
}

func (t *Table) text(c Cell) string {
	switch len(t.Samples[c.Row][c.Column]) {
	case 0:
		return ""
	case 1:
		return Number(t.percentile(c, 50))
	}
	return fmt.Sprintf("%s (%s to %s)", Number(t.percentile(c, 50)), Number(t.percentile(c, 10)), Number(t.percentile(c, 90)))
}

// Number has three significant digits.
func Number(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	text := strconv.FormatFloat(rounded, 'f', -1, 64)
	for at := len(text) - 3; rounded >= 1000 && at > 0; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

// Markdown gives each cell's median and its 10th to 90th percentile, and how the row stands against its targets.
func (t *Table) Markdown(targets []Target) string {
	var out strings.Builder
	fmt.Fprintf(&out, "| | %s | Target |\n|%s\n", strings.Join(t.Columns, " | "), strings.Repeat("---|", len(t.Columns)+2))
	for _, row := range t.Rows {
		cells := []string{row}
		for _, column := range t.Columns {
			cells = append(cells, t.text(Cell{row, column}))
		}
		var verdicts []string
		for _, target := range targets {
			if target.Own.Row == row {
				verdicts = append(verdicts, t.Judge(target).String())
			}
		}
		fmt.Fprintf(&out, "| %s | %s |\n", strings.Join(cells, " | "), strings.Join(verdicts, "; "))
	}
	return out.String()
}
