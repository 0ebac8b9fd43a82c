package output

import (
	"cmp"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Layout says how a table is drawn. The zero value puts one space between columns and "-" in empty cells.
type Layout struct {
	Separator string
	Missing   string          // stands for a nil pointer or an empty string
	Show      map[string]bool // the conditions that hold, for columns that have one
}

// Table prints rows, a slice of structs, under a header. A field becomes a column through a tag of the form
// `column:"TITLE[,MINIMUM-WIDTH[,CONDITION]]"`, so one struct describes both the table and its JSON.
func (p Printer) Table(rows any, layout Layout) {
	list := reflect.ValueOf(rows)
	lines := make([]string, 1+list.Len())
	for field := range list.Type().Elem().Fields() {
		title, rest, _ := strings.Cut(field.Tag.Get("column"), ",")
		minimumWidth, condition, _ := strings.Cut(rest, ",")
		if title == "" || condition != "" && !layout.Show[condition] {
			continue
		}
		cells := []string{title}
		for _, row := range list.Seq2() {
			cells = append(cells, cmp.Or(cellText(row.FieldByIndex(field.Index)), layout.Missing, "-"))
		}
		width, _ := strconv.Atoi(minimumWidth)
		for _, cell := range cells {
			width = max(width, utf8.RuneCountInString(cell))
		}
		for i, cell := range cells {
			lines[i] += fmt.Sprintf("%-*s%s", width, cell, cmp.Or(layout.Separator, " "))
		}
	}
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " \t")
	}
	_, _ = fmt.Fprintln(p.cmd.OutOrStdout(), strings.Join(lines, "\n"))
}

func cellText(value reflect.Value) string {
	if value.Kind() == reflect.Pointer && value.IsNil() {
		return ""
	}
	return EscapeName(fmt.Sprint(reflect.Indirect(value).Interface()))
}

// Join lists values with commas between them, as Kafka's tools list replicas and partitions.
func Join[T any](values []T) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = fmt.Sprint(value)
	}
	return strings.Join(texts, ",")
}

// Known returns a pointer to number, or nil for the negative number by which Kafka's protocol says "none".
func Known[T int32 | int64](number T) *T {
	if number < 0 {
		return nil
	}
	return &number
}
