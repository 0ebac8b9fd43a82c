// Package command holds what every command needs to read its command line: usage errors, checks on combinations of
// flags, the habits of Kafka's own flag parser, and the text files that flags name.
package command

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// UsageError is a mistake in the command line. It ends the program with status 2, where any other error gives 1.
type UsageError struct{ cause error }

func (e *UsageError) Error() string { return e.cause.Error() }
func (e *UsageError) Unwrap() error { return e.cause }

// Usagef formats a *UsageError as fmt.Errorf would.
func Usagef(format string, values ...any) error {
	return &UsageError{fmt.Errorf(format, values...)}
}

// Given returns those of the named flags that are on the command line.
func Given(cmd *cobra.Command, names ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		flag := cmd.Flag(name)
		return flag == nil || !flag.Changed || flag.Value.Type() == "bool" && flag.Value.String() == "false"
	})
}

// Has reports whether any of the named flags is on the command line.
func Has(cmd *cobra.Command, names ...string) bool {
	return len(Given(cmd, names...)) > 0
}

// Require checks that every named flag is on the command line.
func Require(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if !Has(cmd, name) {
			return Usagef("--%s is required", name)
		}
	}
	return nil
}

// AtMostOne checks that no two of the named flags are on the command line.
func AtMostOne(cmd *cobra.Command, names ...string) error {
	if given := Given(cmd, names...); len(given) > 1 {
		return Usagef("--%s and --%s cannot be used together", given[0], given[1])
	}
	return nil
}

// OneOf returns the one of the named flags that is on the command line.
func OneOf(cmd *cobra.Command, names ...string) (string, error) {
	given := Given(cmd, names...)
	if len(given) == 0 {
		return "", Usagef("give one of --%s", strings.Join(names, ", --"))
	}
	return given[0], AtMostOne(cmd, names...)
}

// OnlyWith checks that the named flags appear only beside one of the flags in owners, which are separated by "|".
func OnlyWith(cmd *cobra.Command, owners string, names ...string) error {
	if given := Given(cmd, names...); len(given) > 0 && !Has(cmd, strings.Split(owners, "|")...) {
		return Usagef("--%s applies only with --%s", given[0], strings.ReplaceAll(owners, "|", " or --"))
	}
	return nil
}

// FirstError returns the first of the results of several checks that is not nil.
func FirstError(results ...error) error {
	for _, err := range results {
		if err != nil {
			return err
		}
	}
	return nil
}
