// Package output prints a command's results as lines, tables or JSON, and keeps the control characters in names and
// records from acting on a terminal.
package output

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"reflect"

	"github.com/spf13/cobra"
)

// Printer writes results to standard output and notices to standard error. Its methods return no write errors, because
// the Stream under it keeps the first one for the exit status.
type Printer struct {
	cmd *cobra.Command
}

// For returns the printer of cmd.
func For(cmd *cobra.Command) Printer { return Printer{cmd} }

// AddJSONFlag gives cmd and its subcommands the flag --json.
func AddJSONFlag(cmd *cobra.Command) {
	cmd.PersistentFlags().Bool("json", false, "print the result as JSON")
}

// WantsJSON reports whether --json was given.
func (p Printer) WantsJSON() bool {
	flag := p.cmd.Flag("json")
	return flag != nil && flag.Value.String() == "true"
}

// Linef prints one line of the result. Control characters in values are escaped, and those in format are not.
func (p Printer) Linef(format string, values ...any) {
	printLine(p.cmd.OutOrStdout(), format, values)
}

// Noticef is Linef for standard error.
func (p Printer) Noticef(format string, values ...any) {
	printLine(p.cmd.ErrOrStderr(), format, values)
}

// Warnf prints a notice about something that the user may want to put right.
func (p Printer) Warnf(format string, values ...any) {
	p.Noticef("Warning: "+format, values...)
}

func printLine(w io.Writer, format string, values []any) {
	escaped := make([]any, len(values))
	for i, value := range values {
		switch value.(type) {
		case string, error, fmt.Stringer:
			escaped[i] = EscapeName(fmt.Sprint(value))
		default:
			escaped[i] = value
		}
	}
	_, _ = fmt.Fprintf(w, format+"\n", escaped...)
}

// JSON prints value as an indented JSON document. A nil slice is printed as an empty list.
func (p Printer) JSON(value any) error {
	if list := reflect.ValueOf(value); list.Kind() == reflect.Slice && list.IsNil() {
		value = []struct{}{}
	}
	var document bytes.Buffer
	encoder := json.NewEncoder(&document)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return fmt.Errorf("cannot print the result as JSON: %w", err)
	}
	// The encoder leaves DEL and the C1 controls raw. They can stand only inside strings, where \uXXXX means the same.
	_, _ = p.cmd.OutOrStdout().Write(appendEscaped(nil, document.Bytes(), "\n", `\u%04x`))
	return nil
}

// Result prints value under --json, and otherwise calls text to print it for people.
func (p Printer) Result(value any, text func()) error {
	if p.WantsJSON() {
		return p.JSON(value)
	}
	text()
	return nil
}
