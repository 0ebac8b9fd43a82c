package consume

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
)

type consumer struct {
	*console
	include       string
	partition     int32
	offset        string
	fromBeginning bool
}

// NewConsumer returns the command console-consumer.
func NewConsumer() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "console-consumer",
		Aliases: []string{"consume"},
		Short:   "Print the records of a topic (alias: consume)",
		Long: `Print the records of a topic, from its end unless --from-beginning is given.

With --group, start from the group's commits, and commit exactly what was printed.
Without it, join no group and leave no trace.

` + formatterHelp,
		Example: `  weir consume --topic orders --from-beginning
  weir consume --topic orders --group billing --max-messages 10 --formatter-property print.key=true
  weir consume --topic orders --partition 0 --offset 42 --max-messages 1`,
	}
	c := &consumer{console: newConsole(cmd)}
	flags := cmd.Flags()
	flags.StringVar(&c.group, "group", "", "read as a member of the consumer group with this `ID`")
	flags.StringVar(&c.include, "include", "", "read every topic whose name matches this `PATTERN`")
	flags.Int32Var(&c.partition, "partition", 0, "read only the partition with this `NUMBER`")
	flags.StringVar(&c.offset, "offset", "", "with --partition, start at this `OFFSET`, or at earliest or latest")
	flags.BoolVar(&c.fromBeginning, "from-beginning", false, "where there is no commit, start at the oldest record")
	flags.String("isolation-level", "read_uncommitted", "the `LEVEL` read_committed hides open and aborted transactions")
	flags.BoolVar(&c.skipOnError, "skip-message-on-error", false, "pass over a record that cannot be deserialized, and do not stop")
	c.connection.Shortcut("isolation-level", "isolation.level")
	command.OlderNames(flags, "include", "whitelist")
	cmd.RunE = func(*cobra.Command, []string) error { return c.consume() }
	return cmd
}

func (c *consumer) consume() error {
	_, err := command.OneOf(c.cmd, "topic", "include")
	if err := command.FirstError(err,
		command.OnlyWith(c.cmd, "topic", "partition"),
		command.OnlyWith(c.cmd, "partition", "offset"),
		command.AtMostOne(c.cmd, "offset", "from-beginning"),
	); err != nil {
		return err
	}
	properties, err := c.prepare()
	if err != nil {
		return err
	}
	if c.fromBeginning {
		if policy := properties.Text("auto.offset.reset", "earliest"); !strings.EqualFold(policy, "earliest") {
			return command.Usagef("--from-beginning contradicts auto.offset.reset=%s; remove one", policy)
		}
		properties.Put("auto.offset.reset", "earliest")
	}
	settings := client.ConsumerProperties(properties, c.group)
	subscribe, options, err := c.subscription(settings)
	if err != nil {
		return err
	}
	var from source = lone{}
	if c.group != "" {
		member := newMember(c.out, settings)
		from, options = member, append(options, member.options()...)
	}

	cluster, err := client.Connect(c.cmd.Context(), c.cmd, properties, append(settings.Options, options...)...)
	if err != nil {
		return err
	}
	defer cluster.CloseAllowingRebalance()
	if member, isMember := from.(*member); isMember {
		member.cluster = cluster
		close(member.connected)
	}
	if err := subscribe(cluster); err != nil {
		return client.Explain(err)
	}
	return c.run(cluster, from, settings.MaxPollRecords)
}

// subscription returns the options for what is to be read, and the step that starts the reading once connected.
func (c *consumer) subscription(settings client.Consumer) (func(*client.Client) error, []kgo.Opt, error) {
	switch {
	case c.group != "" && command.Has(c.cmd, "partition"):
		return nil, nil, command.Usagef("a group chooses its members' partitions; remove --partition or the group")
	case c.group == "" && settings.Start == client.NoStart && c.offset == "":
		return nil, nil, command.Usagef("auto.offset.reset=none leaves nowhere to start; give --group, or --partition and --offset")
	case command.Has(c.cmd, "include"):
		pattern, err := client.WholeName(c.include)
		if err != nil {
			return nil, nil, err
		}
		return func(*client.Client) error { return nil }, []kgo.Opt{kgo.ConsumeRegex(), kgo.ConsumeTopics(pattern.String())}, nil
	}
	start, err := c.startOffset(settings.Start)
	return func(cluster *client.Client) error {
		topic, err := c.findTopic(cluster, settings.CreateTopics)
		switch {
		case err != nil:
			return err
		case !command.Has(c.cmd, "partition"):
			cluster.AddConsumeTopics(c.topic)
			return nil
		case topic.Err == nil:
			if err := c.checkPartition(cluster, topic, start); err != nil {
				return err
			}
		}
		cluster.AddConsumePartitions(map[string]map[int32]kgo.Offset{c.topic: {c.partition: start}})
		return nil
	}, nil, err
}

func (c *consumer) startOffset(fallback int64) (kgo.Offset, error) {
	switch strings.ToLower(c.offset) {
	case "":
		return client.OffsetAt(fallback), nil
	case "earliest":
		return client.OffsetAt(client.Earliest), nil
	case "latest":
		return client.OffsetAt(client.Latest), nil
	}
	offset, err := strconv.ParseUint(c.offset, 10, 63)
	if err != nil {
		return kgo.Offset{}, command.Usagef("--offset is %q; give a number from 0 up, earliest or latest", c.offset)
	}
	return kgo.NewOffset().At(int64(offset)), nil
}

// checkPartition refuses an --offset outside the log, from which the client would jump elsewhere without a word.
func (c *consumer) checkPartition(cluster *client.Client, topic client.Topic, start kgo.Offset) error {
	offset := start.EpochOffset().Offset
	if err := topic.Check(c.partition); err != nil || c.offset == "" || offset < 0 {
		return err
	}
	partition := client.Partition{Topic: c.topic, Number: c.partition}
	starts, startsErr := cluster.Offsets(c.cmd.Context(), []client.Partition{partition}, client.OffsetQuery{Time: client.Earliest})
	ends, err := cluster.Offsets(c.cmd.Context(), []client.Partition{partition}, client.OffsetQuery{Time: client.Latest})
	if err := command.FirstError(startsErr, err); err != nil || starts[partition] <= offset && offset <= ends[partition] {
		return err
	}
	return fmt.Errorf("offset %d is not in %s; give an --offset from %d to %d", offset, partition, starts[partition], ends[partition])
}

// lone is the source of a consumer that has no group, and so nobody to tell.
type lone struct{}

func (lone) settle(*kgo.Record, bool)          {}
func (lone) afterPoll() (time.Duration, error) { return time.Hour, nil }
func (lone) finish(context.Context) error      { return nil }
