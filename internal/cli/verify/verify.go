// Package verify is the command `weir verify`: its flags, its files, and its reports.
package verify

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/verify"
)

// Command returns `weir verify`.
func Command() *cobra.Command {
	var f flags
	cmd := &cobra.Command{
		Use:   "verify [flags] -- COMMAND [ARGUMENT...]",
		Short: "Crash-test an application, and check that it loses and repeats nothing",
		Long: `Crash-test an application, in any language, and check that it loses and repeats nothing.

Each run starts COMMAND against a fresh broker, writes numbered records to --topic, disturbs
the application once, lets it finish, and looks for each record's id in what it did.

{bootstrap}, {url}, {dir} and {instance} are replaced in COMMAND and in the flags that name
a command or a file. KAFKA_BOOTSTRAP_SERVERS and SPRING_KAFKA_BOOTSTRAP_SERVERS are set too.

The exit status is 0 for a pass, 1 for a failure, and 3 if the result is inconclusive.`,
		Example: `  weir verify --topic orders:3 --key 'order-{n}' --expect exactly-once \
      --effects-cmd 'sqlite3 {dir}/db "select key from charges"' \
      -- python billing.py --bootstrap {bootstrap} --db {dir}/db
  weir verify --file verify.yaml --junit verify.xml
  weir verify --list`,
		DisableFlagsInUseLine: true,
		Args: func(cmd *cobra.Command, arguments []string) error {
			if len(arguments) > 0 && cmd.ArgsLenAtDash() != 0 {
				return command.Usagef("unexpected argument %q; put the application's command after --", arguments[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, arguments []string) error { return run(cmd, &f, arguments) },
	}
	f.add(cmd)
	output.AddJSONFlag(cmd)
	return cmd
}

func run(cmd *cobra.Command, f *flags, arguments []string) error {
	out := output.For(cmd)
	if f.list {
		list := verify.Disturbances()
		return out.Result(list, func() { out.Table(list, tableLayout) })
	}
	options, err := f.resolve(cmd, arguments)
	if err != nil {
		return err
	}
	if err := errors.Join(checkWritable("--junit", f.junit), checkWritable("--report", f.report)); err != nil {
		return err
	}

	display := newDisplay(cmd.ErrOrStderr())
	ctx, stop := surviveTerminal(cmd.Context())
	defer stop()
	report, err := verify.Run(ctx, options, display.update)
	display.clear()
	switch {
	case err != nil && ctx.Err() != nil:
		return command.Uncheckedf("interrupted, so there is no verdict")
	case err != nil:
		return command.Uncheckedf("%w", err)
	}

	if err := out.Result(report, func() { printReport(out, report) }); err != nil {
		return err
	}
	if err := errors.Join(save(out, f.junit, report, junitFile), save(out, f.report, report, htmlFile)); err != nil {
		return err
	}
	switch report.Verdict {
	case verify.Fail:
		return errors.New(summary(report))
	case verify.Inconclusive:
		return command.Uncheckedf("%s", summary(report))
	}
	return nil
}

// surviveTerminal keeps a closed terminal or pipe from ending the process before its runs have
// cleaned up. SIGHUP cancels the context, unless nohup has it ignored. SIGPIPE only fails the
// write, as it also comes from the sockets of an application that was killed.
func surviveTerminal(parent context.Context) (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if signal.Ignored(syscall.SIGHUP) {
		return context.WithCancel(parent)
	}
	return signal.NotifyContext(parent, syscall.SIGHUP)
}

// checkWritable finds a wrong path before the runs, and not after them.
func checkWritable(flag, path string) error {
	if path == "" {
		return nil
	}
	about, err := os.Stat(path)
	if err == nil && about.IsDir() {
		return command.Usagef("%s %s is a directory; name a file", flag, path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return command.Usagef("%s %s cannot be written: %w", flag, path, err)
	}
	return nil
}

func save(out output.Printer, path string, report *verify.Report, render func(*verify.Report) ([]byte, error)) error {
	if path == "" {
		return nil
	}
	content, err := render(report)
	if err == nil {
		err = os.WriteFile(path, content, 0o644)
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	out.Noticef("Wrote %s.", path)
	return nil
}
