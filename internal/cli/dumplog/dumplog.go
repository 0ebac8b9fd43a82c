// Package dumplog is the command that prints the files of a partition, as kafka-dump-log.sh does. It reads the .log files
// of Weir and of Kafka, which have the same format, and the indexes of Weir. It needs no broker and changes nothing.
package dumplog

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// snapshotSuffix ends the name of a snapshot of Kafka's metadata, which holds batches as a log does.
const snapshotSuffix = ".checkpoint"

type dumper struct {
	cmd *cobra.Command
	out output.Printer

	maxBytes                    int64
	records, contents, metadata bool
	decoder                     decoder
	verifyOnly, sanityOnly      bool
}

// New returns the command.
func New() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dump-log [FILE]...",
		Short: "Print the batches and records in log files, and the entries of indexes",
		Long: `Print the batches and records in .log files, whether Weir or Kafka wrote them, and the
entries of Weir's .index and .txnindex files. No broker is needed, and nothing is changed.
The exit status is 1 if a file is damaged.`,
		Example: "  weir dump-log --print-data-log --files 00000000000000000000.log",
		Args:    cobra.ArbitraryArgs,
	}
	d := &dumper{cmd: cmd, out: output.For(cmd)}
	flags := cmd.Flags()
	files := flags.StringSlice("files", nil, "the files to print, as `FILE,...`")
	flags.Bool("deep-iteration", false, "print a line for each record, and not just for each batch")
	flags.Bool("print-data-log", false, "print each record with its key and value")
	flags.Bool("skip-record-metadata", false, "leave out each record's offset, time and sizes")
	addDecoderFlags(cmd)
	flags.Int64Var(&d.maxBytes, "max-bytes", math.MaxInt64, "read only the first `BYTES` of each .log file")
	flags.Lookup("max-bytes").DefValue = "0" // so that the help shows no default
	flags.BoolVar(&d.verifyOnly, "verify-index-only", false, "check an index against its .log file, and print only mismatches")
	flags.BoolVar(&d.sanityOnly, "index-sanity-check", false, "check only an index's own checksums and order")

	cmd.RunE = func(_ *cobra.Command, more []string) error {
		paths := append(*files, more...)
		if len(paths) == 0 {
			return command.Usagef("--files is required")
		}
		decode, asked, err := chooseDecoder(cmd)
		if err != nil {
			return err
		}
		d.decoder = decode
		d.contents = asked || command.Has(cmd, "print-data-log")
		d.records = d.contents || command.Has(cmd, "deep-iteration")
		d.metadata = !command.Has(cmd, "skip-record-metadata")
		return d.dumpAll(paths)
	}
	return cmd
}

func (d *dumper) dumpAll(paths []string) error {
	var failures []error
	for _, path := range paths {
		d.out.Linef("Dumping %s", path)
		if err := d.dump(path); d.cmd.Context().Err() != nil {
			return errors.New("interrupted")
		} else if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", path, err))
		}
	}
	return errors.Join(failures...)
}

func (d *dumper) dump(path string) error {
	switch filepath.Ext(path) {
	case seglog.DataSuffix, snapshotSuffix:
		return d.dumpLog(path)
	case seglog.IndexSuffix:
		return d.dumpIndex(path)
	case seglog.AbortedSuffix:
		return d.dumpAborted(path)
	default:
		return fmt.Errorf("this kind of file is not known; give %s, %s or %s files", seglog.DataSuffix, seglog.IndexSuffix, seglog.AbortedSuffix)
	}
}
