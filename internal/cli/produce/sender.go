package produce

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
)

const (
	coordinatorWait     = 30 * time.Second
	batchOverheadBytes  = 61
	recordOverheadBytes = 8 // about; the lengths within a record vary in size
)

// sender sends the input, and stops at the first line that fails.
type sender struct {
	cmd      *cobra.Command
	client   *client.Client
	settings client.Producer
	parser   lineParser
	topic    string
	oneByOne bool

	reading     context.Context // ends on an interrupt or a refused record
	stopReading context.CancelFunc
	batchBytes  int // sent since the last flush

	mutex        sync.Mutex // guards what follows, which the client's goroutine writes
	acknowledged int
	refusal      error
}

func (s *sender) run() error {
	if s.settings.Transactional {
		if err := s.beginTransaction(); err != nil {
			return fmt.Errorf("cannot begin a transaction: %w", err)
		}
	}
	inputErr := s.sendLines()
	// An interrupt ends the input, but what was read before it is still owed an answer.
	ctx, cancel := context.WithTimeout(context.Background(), s.settings.DeliveryTimeout)
	defer cancel()
	flushErr := s.client.Flush(ctx)
	if flushErr != nil {
		flushErr = fmt.Errorf("some records were not acknowledged within delivery.timeout.ms: %w", flushErr)
	}

	s.mutex.Lock()
	acknowledged, err := s.acknowledged, command.FirstError(s.refusal, inputErr, flushErr)
	s.mutex.Unlock()
	if s.settings.Transactional {
		return s.endTransaction(ctx, err)
	}
	if err != nil && acknowledged > 0 {
		s.out().Noticef("Records acknowledged: %d", acknowledged)
	}
	return err
}

func (s *sender) out() output.Printer { return output.For(s.cmd) }

// beginTransaction reaches the coordinator first, so that a refusal comes before any input is read.
func (s *sender) beginTransaction() error {
	ctx, cancel := context.WithTimeout(s.reading, coordinatorWait)
	defer cancel()
	if err := s.client.Need(ctx, kmsg.EndTxn, 0, "transactions"); err != nil {
		return err
	}
	if _, _, err := s.client.ProducerID(ctx); err != nil {
		return err
	}
	return s.client.BeginTransaction()
}

func (s *sender) endTransaction(ctx context.Context, failure error) error {
	if failure == nil && s.cmd.Context().Err() == nil {
		if err := s.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
			return fmt.Errorf("the transaction's commit was not confirmed: %w", err)
		}
		return nil
	}
	failure = command.FirstError(failure, errors.New("interrupted before the end of the input (Ctrl-D), which is what commits"))
	if err := command.FirstError(s.client.AbortBufferedRecords(ctx), s.client.EndTransaction(ctx, kgo.TryAbort)); err != nil {
		s.out().Warnf("cannot abort the transaction (%s); the broker will, after transaction.timeout.ms", err)
	}
	return fmt.Errorf("nothing was committed: %w", failure)
}

func (s *sender) sendLines() error {
	lines := bufio.NewScanner(untilDone(s.reading, s.cmd.InOrStdin()))
	lines.Buffer(nil, s.settings.MaxRequestBytes)
	prompts := output.IsTerminal(s.cmd.InOrStdin()) && output.IsTerminal(s.cmd.OutOrStdout())
	for number := 1; ; number++ {
		if prompts {
			_, _ = io.WriteString(s.cmd.OutOrStdout(), ">")
		}
		// After a failed read, the scanner still offers the part of a line that it has.
		switch more := lines.Scan(); {
		case s.reading.Err() != nil:
			return s.interruption(prompts)
		case errors.Is(lines.Err(), bufio.ErrTooLong):
			return fmt.Errorf("line %d is longer than max.request.size (%d bytes); raise it with --command-property", number, s.settings.MaxRequestBytes)
		case lines.Err() != nil:
			return fmt.Errorf("cannot read standard input: %w", lines.Err())
		case !more:
			return nil
		}
		if err := s.send(number, append([]byte{}, lines.Bytes()...)); err != nil {
			return err
		}
	}
}

// interruption is no failure at a prompt, where Ctrl-C is how people finish. Elsewhere it leaves input unsent.
func (s *sender) interruption(atPrompt bool) error {
	if atPrompt {
		return nil
	}
	return errors.New("interrupted before the end of the input")
}

func (s *sender) send(number int, line []byte) error {
	if number == 1 {
		line = bytes.TrimPrefix(line, []byte("\ufeff"))
	}
	record, err := s.parser.parse(line)
	if err != nil {
		return fmt.Errorf("line %d: %w", number, err)
	}
	if number == 1 {
		if err := s.awaitTopic(); err != nil {
			return err
		}
	}
	size := len(line) + recordOverheadBytes
	if s.oneByOne || s.settings.BatchBytes > 0 && batchOverheadBytes+s.batchBytes+size > s.settings.BatchBytes {
		s.batchBytes = 0
		if s.client.Flush(s.reading) != nil || s.reading.Err() != nil {
			return s.interruption(false)
		}
	}
	s.batchBytes += size
	record.Topic = s.topic
	s.client.Produce(context.Background(), record, func(_ *kgo.Record, err error) { s.settle(number, err) })
	return nil
}

func (s *sender) awaitTopic() error {
	topic, err := s.client.AwaitTopic(s.reading, s.topic, s.settings.TopicWait)
	if errors.Is(topic.Err, kerr.UnknownTopicOrPartition) {
		return fmt.Errorf("topic '%s' does not exist, and the broker did not create it; run 'weir topics --create --topic %[1]s'", s.topic)
	}
	return command.FirstError(err, topic.Err)
}

func (s *sender) settle(number int, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if err == nil {
		s.acknowledged++
	} else if s.refusal == nil {
		s.refusal = fmt.Errorf("line %d was not acknowledged: %w", number, err)
		s.stopReading()
	}
}

// untilDone returns a reader of input that fails once ctx ends. A read of standard input cannot itself be cancelled, so
// the goroutine that makes it is left to end with the process.
func untilDone(ctx context.Context, input io.Reader) io.Reader {
	reader, writer := io.Pipe()
	go func() {
		_, err := io.Copy(writer, input)
		writer.CloseWithError(err)
	}()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	return reader
}
