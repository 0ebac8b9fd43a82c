// Package cli is the weir command line. It assembles the commands, each of which has a package below this one, runs the
// one that was asked for, and turns its error into a message and an exit status.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
)

const (
	exitDone      = 0
	exitFailed    = 1
	exitUsage     = 2
	exitUnchecked = 3
)

// Main runs a command line, given as in os.Args, and returns the exit status. The first SIGINT or SIGTERM cancels the
// command's context, and a second one ends the process.
func Main(arguments []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	started := false
	root := newRoot()
	stdout := output.NewStream(os.Stdout)
	root.SetOut(stdout)
	root.InitDefaultCompletionCmd()
	prepare(root, &started)
	line := translate(root, append(linkedTool(arguments[0]), arguments[1:]...))
	for _, word := range line.Stray {
		output.For(root).Warnf("ignoring %q, which belongs to no flag", word)
	}
	root.SetArgs(line.Arguments)

	ran, err := root.ExecuteContextC(ctx)
	if err == nil && stdout.Err() != nil {
		err = fmt.Errorf("cannot write to standard output: %w", stdout.Err())
	}
	if err == nil {
		return exitDone
	}
	fmt.Fprintf(os.Stderr, "%s: %s\n", ran.CommandPath(), output.EscapeText(strings.TrimSpace(err.Error())))
	// Whatever cobra refuses before the command starts is wrong usage too.
	if _, isUsage := errors.AsType[*command.UsageError](err); isUsage || !started {
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", ran.CommandPath())
		return exitUsage
	}
	if _, ok := errors.AsType[*command.UncheckedError](err); ok {
		return exitUnchecked
	}
	return exitFailed
}

const toolsTitle = "Kafka's tools:"

// translate has the command line of one of Kafka's tools read as that tool reads it.
func translate(root *cobra.Command, arguments []string) command.Translation {
	tool, _, err := root.Find(arguments[:min(1, len(arguments))])
	if err != nil || tool.GroupID != toolsTitle {
		return command.Translation{Arguments: arguments}
	}
	line := command.Translate(tool, arguments[1:])
	line.Arguments = append([]string{arguments[0]}, line.Arguments...)
	return line
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "weir",
		Short: "A Kafka-compatible broker that shows what happened to every record",
		Long: `Weir is a Kafka-compatible broker that shows what happened to every record.

Start one with 'weir serve'. Kafka's tools are built in: 'weir topics' does what
kafka-topics.sh does, against Weir or any Kafka cluster.`,
		SilenceErrors:              true,
		SilenceUsage:               true,
		SuggestionsMinimumDistance: 2,
	}
	root.SetVersionTemplate("weir {{.Version}}\n")
	addGroup(root, "Weir:", weirCommands())
	tools := kafkaTools()
	for _, tool := range tools {
		addForeignFlags(tool)
	}
	addGroup(root, toolsTitle, tools)
	root.AddCommand(versionCommand())
	return root
}

func addGroup(root *cobra.Command, title string, commands []*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, each := range commands {
		each.GroupID = title
		root.AddCommand(each)
	}
}

// prepare gives cmd and its descendants what all commands share, and has each note in started that it began to run.
func prepare(cmd *cobra.Command, started *bool) {
	cmd.Version = buildVersion()
	if !cmd.Runnable() {
		cmd.Args = cobra.ArbitraryArgs
		cmd.RunE = requireSubcommand
	}
	if cmd.Args == nil {
		cmd.Args = refuseArguments
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, arguments []string) error {
			*started = true
			return run(cmd, arguments)
		}
	}
	for _, child := range cmd.Commands() {
		prepare(child, started)
	}
}

func requireSubcommand(cmd *cobra.Command, arguments []string) error {
	if len(arguments) == 0 {
		cmd.PrintErrln(cmd.UsageString())
		return command.Usagef("give one of the commands above")
	}
	if similar := cmd.SuggestionsFor(arguments[0]); len(similar) > 0 {
		return command.Usagef("unknown command %q; did you mean %s?", arguments[0], strings.Join(similar, " or "))
	}
	return command.Usagef("unknown command %q", arguments[0])
}

func refuseArguments(_ *cobra.Command, arguments []string) error {
	if len(arguments) > 0 {
		return command.Usagef("unexpected argument %q; this command takes only flags", arguments[0])
	}
	return nil
}

// linkedTool returns the command that the program's own name asks for, as in kafka-topics.sh, if it asks for one.
func linkedTool(program string) []string {
	name, isLink := strings.CutPrefix(filepath.Base(program), "kafka-")
	if !isLink {
		return []string{}
	}
	return []string{strings.TrimSuffix(strings.TrimSuffix(name, ".exe"), ".sh")}
}
