// Package consume has the two commands that print records: console-consumer, which reads partitions alone or in a
// consumer group, and console-share-consumer, which takes records from a share group. A record is committed or
// acknowledged only after all of it was written to standard output.
package consume

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/cli/props"
)

const (
	// closeTimeout bounds the last commit or acknowledgement, which must still be tried after an interrupt.
	closeTimeout = 15 * time.Second
	// creationWait is how long a topic that is being created on demand may take before the user is told of it.
	creationWait = time.Second
)

// errOutputClosed is an ordinary end: the next program of a pipeline has read all that it wants.
var errOutputClosed = errors.New("standard output was closed")

// console is what the two commands share: their flags, and the loop that prints.
type console struct {
	cmd        *cobra.Command
	out        output.Printer
	connection *client.Flags

	topic, group  string
	maxMessages   int
	timeoutMillis int64
	skipOnError   bool
	formatFlags   formatFlags

	format formatter
	count  int // of records printed or skipped
	buffer []byte
}

func newConsole(cmd *cobra.Command) *console {
	c := &console{cmd: cmd, out: output.For(cmd), connection: client.AddFlags(cmd)}
	flags := cmd.Flags()
	flags.StringVar(&c.topic, "topic", "", "the `NAME` of the topic to read")
	flags.IntVar(&c.maxMessages, "max-messages", -1, "stop after this `COUNT` of records; -1 never stops")
	flags.Int64Var(&c.timeoutMillis, "timeout-ms", -1, "stop when no record has come for this many `MILLISECONDS`; -1 never stops")
	flags.Bool("enable-systest-events", false, "print shutdown_complete at the end, for Kafka's system tests")
	c.formatFlags.add(flags)
	c.connection.OlderNames("command-property", "consumer-property")
	c.connection.OlderNames("command-config", "consumer.config", "consumer-config")
	return c
}

// prepare sets the formatter and the group, and returns the client properties.
func (c *console) prepare() (*props.Set, error) {
	properties, err := c.connection.Properties()
	if err != nil {
		return nil, err
	}
	group := properties.Text("group.id", c.group)
	if c.group != "" && group != c.group {
		return nil, command.Usagef("--group is %q, but the property group.id is %q; remove one", c.group, group)
	}
	c.group = group
	c.format, err = c.formatFlags.formatter(c.cmd)
	return properties, err
}

// findTopic says so if the topic is missing. That is no error: a consumer may start before its producer.
func (c *console) findTopic(cluster *client.Client, create bool) (client.Topic, error) {
	topic, err := cluster.Topic(c.cmd.Context(), c.topic)
	if create && err == nil && kerr.IsRetriable(topic.Err) {
		topic, err = cluster.AwaitTopic(c.cmd.Context(), c.topic, creationWait)
	}
	if err == nil && kerr.IsRetriable(topic.Err) {
		c.out.Warnf("%s; waiting for it", topic.Err)
		return topic, nil
	}
	return topic, command.FirstError(err, topic.Err)
}

// source is a way of reading records, and of telling the broker that they are done with.
type source interface {
	// settle is called, in order, for each record that was printed, or skipped as unprintable, and for each marker.
	settle(record *kgo.Record, skipped bool)
	// afterPoll is called after each poll's records have been settled. It returns when it next wants to be called.
	afterPoll() (time.Duration, error)
	// finish makes sure that the broker knows of all that was settled.
	finish(ctx context.Context) error
}

// run prints records until a limit, an interrupt or an error.
func (c *console) run(cluster *client.Client, from source, maxPollRecords int) error {
	// A closed pipe must fail a write and not end the process, or what was printed would go uncommitted.
	signal.Ignore(syscall.SIGPIPE)
	err := c.pollUntilDone(cluster, from, maxPollRecords)
	if errors.Is(err, errOutputClosed) {
		err = nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	err = errors.Join(client.Explain(err), client.Explain(from.finish(ctx)))
	c.out.Noticef("Processed a total of %d messages", c.count)
	if command.Has(c.cmd, "enable-systest-events") {
		c.out.Linef("shutdown_complete")
	}
	return err
}

func (c *console) full() bool { return c.maxMessages >= 0 && c.count >= c.maxMessages }

func (c *console) pollUntilDone(cluster *client.Client, from source, maxPollRecords int) error {
	idleSince, wait := time.Now(), time.Second
	for !c.full() && c.cmd.Context().Err() == nil {
		if c.timeoutMillis >= 0 {
			left := c.timeoutMillis - time.Since(idleSince).Milliseconds()
			if left <= 0 {
				return nil
			}
			wait = time.Duration(min(left, wait.Milliseconds()+1)) * time.Millisecond
		}
		ctx, cancel := context.WithTimeout(c.cmd.Context(), wait)
		fetches := cluster.PollRecords(ctx, maxPollRecords)
		cancel()

		before := c.count
		err := command.FirstError(c.print(fetches.Records(), from), c.fatalError(fetches))
		if err != nil || c.full() {
			return err
		}
		if c.count > before {
			idleSince = time.Now()
		}
		wait, err = from.afterPoll()
		if err != nil {
			return err
		}
	}
	return nil
}

// fatalError warns of the errors from which the client recovers by itself, and returns the first of any others.
func (c *console) fatalError(fetches kgo.Fetches) error {
	for _, failure := range fetches.Errors() {
		err := failure.Err
		if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
			continue
		}
		if failure.Topic != "" {
			err = fmt.Errorf("%s-%d: %w", failure.Topic, failure.Partition, err)
		}
		if !recovers(err) {
			return err
		}
		c.out.Warnf("%s; reading on", err)
	}
	return nil
}

func recovers(err error) bool {
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return code.Retriable || lostMembership(err)
	}
	_, lostData := errors.AsType[*kgo.ErrDataLoss](err)
	_, lostSession := errors.AsType[*kgo.ErrGroupSession](err)
	return lostData || lostSession && !errors.Is(err, errNoCommit)
}

func lostMembership(err error) bool {
	for _, code := range []error{kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.RebalanceInProgress, kerr.FencedMemberEpoch, kerr.StaleMemberEpoch} {
		if errors.Is(err, code) {
			return true
		}
	}
	return false
}

// print writes the records in one write, and settles those whose last byte was taken.
func (c *console) print(records []*kgo.Record, from source) error {
	type formatted struct {
		end     int
		skipped bool
	}
	var done []formatted
	var formatErr error
	c.buffer = c.buffer[:0]
	room := c.maxMessages - c.count
	for _, record := range records {
		var skipped bool
		if !record.Attrs.IsControl() {
			if room == 0 {
				break
			}
			room--
			skipped, formatErr = c.appendRecord(record)
			if formatErr != nil {
				break
			}
		}
		done = append(done, formatted{len(c.buffer), skipped})
	}
	written := 0
	if len(c.buffer) > 0 {
		var err error
		written, err = c.cmd.OutOrStdout().Write(c.buffer)
		if errors.Is(err, syscall.EPIPE) {
			formatErr = errOutputClosed
		} else if err != nil {
			formatErr = fmt.Errorf("cannot write to standard output: %w", err)
		}
	}
	for i, each := range done {
		if each.end > written {
			break
		}
		from.settle(records[i], each.skipped)
		if !records[i].Attrs.IsControl() {
			c.count++
		}
	}
	return formatErr
}

func (c *console) appendRecord(record *kgo.Record) (skipped bool, err error) {
	extended, err := c.format(c.buffer, record)
	if err == nil {
		c.buffer = extended
		return false, nil
	}
	err = fmt.Errorf("cannot print offset %d of %s-%d: %w", record.Offset, record.Topic, record.Partition, err)
	if !c.skipOnError {
		return false, fmt.Errorf("%w; choose another deserializer or formatter", err)
	}
	c.out.Warnf("%s; passing over it", err)
	return true, nil
}
