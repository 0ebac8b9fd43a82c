// Package trace is the command that follows a record from its write to its removal.
package trace

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/cli/api"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/console"
	"github.com/weirmq/weir/internal/httpapi"
	"github.com/weirmq/weir/internal/meta"
)

type flags struct {
	topic, key, keyHex string
	partition          int32
	offset             int64
	limit              int
}

// Command returns `weir trace`.
func Command() *cobra.Command {
	var given flags
	cmd := &cobra.Command{
		Use:   "trace",
		Short: "Show what happened to a record",
		Long: `Show what happened to a record: who wrote it, how its transaction ended, each time that a
group was served it, the commit that passed it, the audit's findings, and its removal.

--key reads the whole topic, and traces the latest records that have exactly that key. A
long search reports its progress. Ctrl-C stops it, and shows what it had found.

The exit status is 1 if no record is found or the search is stopped.`,
		Example: `  weir trace --topic orders --key order-17
  weir trace --topic orders --partition 0 --offset 42 --json`,
		RunE: func(cmd *cobra.Command, _ []string) error { return given.run(cmd) },
	}
	api.AddURLFlag(cmd)
	output.AddJSONFlag(cmd)
	cmd.Flags().StringVar(&given.topic, "topic", "", "the `TOPIC` of the record")
	cmd.Flags().StringVar(&given.key, "key", "", "trace the records whose key is `TEXT`")
	cmd.Flags().StringVar(&given.keyHex, "key-hex", "", "trace the records whose key is these bytes, given in `HEX`")
	cmd.Flags().IntVar(&given.limit, "limit", console.DefaultTraced, fmt.Sprintf("trace the latest `N` records that have the key, at most %d", console.MaxTraced))
	cmd.Flags().Int32Var(&given.partition, "partition", 0, "the `PARTITION` of the record at --offset")
	cmd.Flags().Int64Var(&given.offset, "offset", 0, "trace the record at `OFFSET`, even if it has been removed")
	return cmd
}

// query checks the flags, and turns them into the API's parameters.
func (f *flags) query(cmd *cobra.Command) (url.Values, error) {
	by, choiceErr := command.OneOf(cmd, "key", "key-hex", "offset")
	err := command.FirstError(
		command.Require(cmd, "topic"), choiceErr,
		command.OnlyWith(cmd, "offset", "partition"), command.OnlyWith(cmd, "key|key-hex", "limit"),
	)
	if err != nil {
		return nil, err
	}
	if err := meta.CheckTopicName(f.topic); err != nil {
		return nil, command.Usagef("--topic: %w", err)
	}
	if by == "offset" {
		if f.partition < 0 || f.offset < 0 {
			return nil, command.Usagef("--partition and --offset cannot be negative")
		}
		return url.Values{"partition": {fmt.Sprint(f.partition)}, "offset": {fmt.Sprint(f.offset)}}, command.Require(cmd, "partition")
	}
	key := []byte(f.key)
	if by == "key-hex" {
		key, err = hex.DecodeString(f.keyHex)
		if err != nil {
			return nil, command.Usagef("--key-hex takes two hexadecimal digits for each byte, as in 00ff")
		}
	}
	if len(key) > console.MaxKeyBytes {
		return nil, command.Usagef("the key is longer than the limit of %d bytes; give the record's --partition and --offset", console.MaxKeyBytes)
	}
	if f.limit < 1 || f.limit > console.MaxTraced {
		return nil, command.Usagef("--limit must be from 1 to %d", console.MaxTraced)
	}
	return url.Values{"key": {string(key)}, "limit": {strconv.Itoa(f.limit)}}, nil
}

func (f *flags) run(cmd *cobra.Command) error {
	query, err := f.query(cmd)
	if err != nil {
		return err
	}
	printer := output.For(cmd)
	trace, err := f.follow(cmd, printer, query)
	if err != nil {
		return err
	}
	if err := printer.Result(trace, func() { show(printer, trace) }); err != nil {
		return err
	}
	for _, problem := range trace.Problems {
		printer.Warnf("%s.", problem.Error)
	}
	switch search := trace.Search; {
	case search != nil && search.Cursor != nil:
		return fmt.Errorf("the search was stopped after %s", progress(search))
	case search != nil && len(trace.Records) == 0:
		return notFound(f.topic, trace)
	}
	return nil
}

// follow asks until the search is over. If it is interrupted, it returns the last answer, which still has a cursor.
func (f *flags) follow(cmd *cobra.Command, printer output.Printer, query url.Values) (console.Trace, error) {
	var last console.Trace
	for {
		trace, err := api.Call[console.Trace](cmd, api.Request{Method: http.MethodGet, Path: httpapi.TracePath(f.topic), Query: query})
		switch {
		case err != nil && cmd.Context().Err() != nil && last.Search != nil:
			return last, nil
		case err != nil && cmd.Context().Err() != nil:
			return trace, errors.New("it was stopped before the broker had answered")
		case err != nil:
			return trace, err
		case trace.Records == nil:
			return trace, errors.New("the answer is not a trace of Weir's; check --url")
		case trace.Search == nil || trace.Search.Cursor == nil:
			return trace, nil
		}
		printer.Noticef("Searched %s, and found %d so far. Ctrl-C stops.", progress(trace.Search), trace.Search.Matches)
		query.Set("cursor", *trace.Search.Cursor)
		last = trace
	}
}

func progress(search *console.Search) string {
	return fmt.Sprintf("%d of %d offsets (%d%%)", search.Searched, search.Total, 100*search.Searched/max(search.Total, 1))
}

func notFound(topic string, trace console.Trace) error {
	if len(trace.Problems) > 0 {
		return fmt.Errorf("the key is not in the %d offsets of %s that could be searched", trace.Search.Searched, topic)
	}
	return fmt.Errorf("no record in %s has that key; one that retention or compaction removed can be traced by --partition and --offset", topic)
}
