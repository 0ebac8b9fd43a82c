package consume

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
)

const defaultShareGroup = "console-share-consumer"

// NewShareConsumer returns the command console-share-consumer.
func NewShareConsumer() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "console-share-consumer",
		Short: "Take records from a share group, print them and acknowledge them",
		Long: `Take records from a share group, print them and accept them. Records that were acquired
and not printed are released. A new group starts at the end of the topic, unless
'weir configs' has set its share.auto.offset.reset.

` + formatterHelp,
		Example: "  weir console-share-consumer --topic jobs --group workers --formatter-property print.delivery=true",
	}
	c := newConsole(cmd)
	flags := cmd.Flags()
	flags.StringVar(&c.group, "group", "", "the share group's `ID` (default "+defaultShareGroup+")")
	flags.Bool("release", false, "release each record, so that it is delivered again")
	flags.Bool("reject", false, "reject each record, so that it is not delivered again")
	flags.BoolVar(&c.skipOnError, "reject-message-on-error", false, "reject a record that cannot be deserialized, and do not stop")
	cmd.RunE = func(*cobra.Command, []string) error { return consumeShared(c) }
	return cmd
}

func consumeShared(c *console) error {
	if err := command.FirstError(command.Require(c.cmd, "topic"), command.AtMostOne(c.cmd, "release", "reject")); err != nil {
		return err
	}
	properties, err := c.prepare()
	if err != nil {
		return err
	}
	from := &sharer{status: kgo.AckAccept}
	if command.Has(c.cmd, "release") {
		from.status = kgo.AckRelease
	} else if command.Has(c.cmd, "reject") {
		from.status = kgo.AckReject
	}
	settings := client.ShareConsumerProperties(properties, cmp.Or(c.group, defaultShareGroup))
	from.cluster, err = client.Connect(c.cmd.Context(), c.cmd, properties, append(settings.Options, kgo.ShareAckCallback(from.noteAnswer))...)
	if err != nil {
		return err
	}
	defer from.cluster.Close()
	if err := from.cluster.Need(c.cmd.Context(), kmsg.ShareGroupHeartbeat, 1, "share groups"); err != nil {
		return client.Explain(err)
	}
	if _, err := c.findTopic(from.cluster, settings.CreateTopics); err != nil {
		return client.Explain(err)
	}
	from.cluster.AddConsumeTopics(c.topic)
	return c.run(from.cluster, from, settings.MaxPollRecords)
}

// sharer is the source of a member of a share group. The client accepts a record that is unsettled at the next poll, and
// releases one that is unsettled at Close; the console polls again only when it has settled them all.
type sharer struct {
	cluster *client.Client
	status  kgo.AckStatus

	mutex   sync.Mutex
	refusal error
}

func (s *sharer) settle(record *kgo.Record, skipped bool) {
	if skipped {
		record.Ack(kgo.AckReject)
	} else {
		record.Ack(s.status)
	}
}

func (s *sharer) afterPoll() (time.Duration, error) { return time.Hour, nil }

func (s *sharer) noteAnswer(_ *kgo.Client, results kgo.ShareAckResults) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.refusal = command.FirstError(s.refusal, results.Error())
}

func (s *sharer) finish(ctx context.Context) error {
	err := s.cluster.FlushAcks(ctx)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if err := command.FirstError(s.refusal, err); err != nil {
		return fmt.Errorf("an acknowledgement failed, so the group may deliver some printed records again: %w", err)
	}
	return nil
}
