package verify

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/verify"
)

type flags struct {
	// options has the flags that need no parsing of their own.
	options verify.Options

	topic, expect, input string
	settings             []string
	file, junit, report  string
	list                 bool
}

func (f *flags) add(cmd *cobra.Command) {
	o := &f.options
	set := cmd.Flags()
	set.SortFlags = false
	set.StringVar(&f.topic, "topic", "", "write the input to the topic `NAME[:PARTITIONS]` (required)")
	set.IntVar(&o.Records, "records", 40, "write `N` records in each run")
	set.StringVar(&o.Key, "key", "record-{n}", "the `TEMPLATE` of each record's key, which is its id; {n} counts on across runs")
	set.StringVar(&o.Value, "value", "{key}", "the `TEMPLATE` of each record's value, with {n} and {key}")
	set.Int64Var(&o.First, "first", 0, "start {n} at `N`")
	set.StringVar(&f.input, "input", "", "write the JSON lines of `FILE`, with key, value, headers and id, in place of the templates")
	set.StringArrayVar(&o.EffectsCommands, "effects-cmd", nil, "a shell `COMMAND` that prints a line for each effect (repeatable)")
	set.StringArrayVar(&o.EffectsFiles, "effects-file", nil, "a `FILE` with a line for each effect (repeatable)")
	set.StringArrayVar(&o.EffectsTopics, "effects-topic", nil, "a `TOPIC` with a committed record for each effect (repeatable)")
	set.StringVar(&f.expect, "expect", string(verify.AtLeastOnce), "the `GUARANTEE` to check: at-least-once, exactly-once or at-most-once")
	set.BoolVar(&o.Ordered, "ordered", false, "the effects must also keep each partition's order")
	set.StringVar(&o.Setup, "setup", "", "run the shell `COMMAND` before each run, once its broker is up")
	set.StringVar(&o.Group, "group", "", "follow the group `ID`, if several read the topic (default the first)")
	set.StringArrayVar(&f.settings, "set", nil, "give the broker a setting, as `NAME=VALUE` (repeatable)")
	set.StringSliceVar(&o.Disturb, "disturb", nil, "try only the disturbances `NAME,...` (default all that apply)")
	set.BoolVar(&f.list, "list", false, "list the disturbances, and do nothing else")
	set.Uint64Var(&o.Seed, "seed", 1, "vary the moments of the disturbances by `N`")
	set.IntVar(&o.Repeat, "repeat", 1, "try each disturbance with `N` seeds")
	set.IntVar(&o.Jobs, "jobs", 1, "make `N` runs side by side, if the application keeps all its state in {dir}")
	set.DurationVar(&o.Timeout, "timeout", time.Minute, "give up on an application that makes no progress for this `TIME`")
	set.DurationVar(&o.Settle, "settle", 2*time.Second, "wait this `TIME` for the effect of a record that is already committed")
	set.DurationVar(&o.Grace, "grace", 10*time.Second, "kill a process that has not stopped this `TIME` after SIGTERM")
	set.StringVar(&f.file, "file", "", "read flags, and the command, from the YAML `FILE`; the command line beats it")
	set.StringVar(&f.junit, "junit", "", "write the result as JUnit XML to `FILE`")
	set.StringVar(&f.report, "report", "", "write an HTML `FILE` that plays the first failing run")
}

// resolve joins the command line, the file of flags and the input file.
func (f *flags) resolve(cmd *cobra.Command, arguments []string) (verify.Options, error) {
	replayFlags := replayable(cmd.Flags())
	if f.file != "" {
		fromFile, err := applyFile(f.file, cmd.Flags())
		if err != nil {
			return verify.Options{}, command.Usagef("%w", err)
		}
		if len(arguments) == 0 {
			arguments = fromFile
		}
	}
	o := f.options
	o.Command = arguments
	o.ReplayFlags = replayFlags
	o.Expect = verify.Guarantee(strings.ToLower(strings.TrimSpace(f.expect)))
	for i, name := range o.Disturb {
		o.Disturb[i] = strings.ToLower(strings.TrimSpace(name))
	}
	if slices.Equal(o.Disturb, []string{"all"}) {
		o.Disturb = nil
	}
	if err := command.FirstError(f.parseTopic(&o), f.parseSettings(&o), f.loadInput(cmd, &o)); err != nil {
		return o, err
	}
	if err := o.Validate(); err != nil {
		return o, command.Usagef("%w", err)
	}
	return o, nil
}

func (f *flags) parseTopic(o *verify.Options) (err error) {
	name, count, counted := strings.Cut(f.topic, ":")
	o.Topic = name
	o.Partitions = 1
	if counted {
		o.Partitions, err = strconv.Atoi(count)
	}
	if err != nil {
		return command.Usagef("--topic takes NAME or NAME:PARTITIONS, as in orders:3, not %q", f.topic)
	}
	return nil
}

func (f *flags) parseSettings(o *verify.Options) error {
	for _, setting := range f.settings {
		name, value, ok := strings.Cut(setting, "=")
		if !ok {
			return command.Usagef("--set takes NAME=VALUE, not %q", setting)
		}
		o.Settings = append(o.Settings, config.Assignment{Name: name, Value: value, Origin: "--set"})
	}
	return nil
}

func (f *flags) loadInput(cmd *cobra.Command, o *verify.Options) (err error) {
	if f.input == "" {
		return nil
	}
	for _, template := range []string{"key", "value", "records"} {
		if err := command.AtMostOne(cmd, "input", template); err != nil {
			return err
		}
	}
	o.Input, err = readInput(f.input)
	if err != nil {
		return command.Usagef("%w", err)
	}
	o.Records = len(o.Input)
	return nil
}

// replayable returns the flags on the command line that a replay of one run keeps.
func replayable(set *pflag.FlagSet) []string {
	dropped := []string{"disturb", "seed", "first", "repeat", "jobs", "json", "junit", "report"}
	var words []string
	set.VisitAll(func(flag *pflag.Flag) {
		list, isList := flag.Value.(pflag.SliceValue)
		switch {
		case !flag.Changed:
		case flag.Name == "file": // which may ask for more runs than one
			words = append(words, "--file", flag.Value.String(), "--repeat", "1")
		case slices.Contains(dropped, flag.Name):
		case isList:
			for _, value := range list.GetSlice() {
				words = append(words, "--"+flag.Name, value)
			}
		case flag.Value.Type() == "bool":
			words = append(words, strings.TrimSuffix("--"+flag.Name+"="+flag.Value.String(), "=true"))
		default:
			words = append(words, "--"+flag.Name, flag.Value.String())
		}
	})
	return words
}
