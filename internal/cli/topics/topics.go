// Package topics is the command that creates, lists, describes, grows and deletes topics, as kafka-topics.sh does.
package topics

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
)

type tool struct {
	cmd *cobra.Command
	out output.Printer

	topic, topicID    string
	configs           []string
	partitions        int32
	replicationFactor int16
	replicaAssignment string
	pageSize          int32
}

// New returns the command.
func New() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "topics",
		Short: "Create, list, describe, grow and delete topics",
		Example: `  weir topics --create --topic orders --partitions 3 --config retention.ms=86400000
  weir topics --describe --topic 'orders.*'`,
	}
	t := &tool{cmd: cmd, out: output.For(cmd)}
	flags := cmd.Flags()
	flags.Bool("create", false, "create a topic")
	flags.Bool("list", false, "print the names of topics")
	flags.Bool("describe", false, "print the partitions and settings of topics")
	flags.Bool("alter", false, "add partitions; 'weir configs' changes settings")
	flags.Bool("delete", false, "delete topics, with their records")
	flags.StringVar(&t.topic, "topic", "", "the topic's `NAME`; except with --create, a regular expression")
	flags.StringVar(&t.topicID, "topic-id", "", "describe the topic that has this `ID`")
	flags.Int32Var(&t.partitions, "partitions", 0, "the `COUNT` of partitions to end with (default: the broker's num.partitions)")
	flags.Int16Var(&t.replicationFactor, "replication-factor", 0, "the `COUNT` of copies of each partition (default: the broker's)")
	flags.StringVar(&t.replicaAssignment, "replica-assignment", "", "the `BROKERS` of each partition in turn, as in 1:2,2:3")
	flags.StringArrayVar(&t.configs, "config", nil, "a setting of the new topic, as `KEY=VALUE`; repeatable")
	flags.Bool("if-exists", false, "succeed even if no topic matches")
	flags.Bool("if-not-exists", false, "succeed even if the topic exists already")
	flags.Bool("exclude-internal", false, "leave out the cluster's own topics, such as __consumer_offsets")
	flags.Bool("topics-with-overrides", false, "describe only topics whose settings differ from the defaults")
	for _, report := range reports {
		flags.Bool(report.flag, false, "describe only partitions "+report.help)
	}
	flags.Int32Var(&t.pageSize, "partition-size-limit-per-response", 2000, "describe at most this `COUNT` of partitions per request")
	output.AddJSONFlag(cmd)
	connection := client.AddFlags(cmd)

	cmd.RunE = func(*cobra.Command, []string) error {
		action, err := t.action()
		if err != nil {
			return err
		}
		return connection.Run(cmd, action)
	}
	return cmd
}

func (t *tool) has(flag string) bool { return command.Has(t.cmd, flag) }

// action checks the command line, and returns the work that it asks for.
func (t *tool) action() (func(context.Context, *client.Client) error, error) {
	action, err := command.OneOf(t.cmd, "create", "list", "describe", "alter", "delete")
	if err != nil {
		return nil, err
	}
	if action == "alter" && t.has("config") {
		return nil, command.Usagef("--alter only adds partitions; change a setting with 'weir configs --alter --topic NAME --add-config KEY=VALUE'")
	}
	if err := command.FirstError(
		command.OnlyWith(t.cmd, "create", "config", "replication-factor", "if-not-exists"),
		command.OnlyWith(t.cmd, "create|alter", "partitions", "replica-assignment"),
		command.OnlyWith(t.cmd, "describe|alter|delete", "if-exists"),
		command.OnlyWith(t.cmd, "describe", append(reportFlags(), "topic-id", "topics-with-overrides")...),
		command.OnlyWith(t.cmd, "describe|list", "json"),
	); err != nil {
		return nil, err
	}
	switch {
	case t.topic == "" && action != "list" && action != "describe":
		return nil, command.Usagef("--%s needs --topic", action)
	case t.has("partitions") && t.partitions < 1, t.has("replication-factor") && t.replicationFactor < 1, t.pageSize < 1:
		return nil, command.Usagef("a count of partitions or replicas must be at least 1")
	case t.has("topics-with-overrides") && command.Has(t.cmd, reportFlags()...):
		return nil, command.AtMostOne(t.cmd, append([]string{"topics-with-overrides"}, reportFlags()...)...)
	}
	switch action {
	case "create":
		return t.planCreate()
	case "alter":
		return t.planAlter()
	case "describe":
		return t.describe, nil
	case "delete":
		return t.delete, nil
	default:
		return t.list, nil
	}
}

// matching returns the topics that --topic or --topic-id selects, by name.
func (t *tool) matching(ctx context.Context, c *client.Client) ([]client.Topic, error) {
	pattern, err := client.TopicPattern(t.topic)
	if err != nil {
		return nil, err
	}
	topics, err := c.AllTopics(ctx)
	if err != nil {
		return nil, err
	}
	topics = slices.DeleteFunc(topics, func(topic client.Topic) bool {
		if topic.Internal && t.has("exclude-internal") {
			return true
		}
		if t.topicID != "" {
			return formatID(topic.ID) != t.topicID
		}
		return t.topic != "" && !pattern.MatchString(topic.Name)
	})
	switch {
	case len(topics) > 0 || t.has("list") || t.has("if-exists"):
	case t.topicID != "":
		err = fmt.Errorf("no topic has the id '%s'; see the ids with 'weir topics --describe'", t.topicID)
	case t.topic != "":
		err = fmt.Errorf("topic '%s' does not exist; see those that do with 'weir topics --list'", t.topic)
	}
	return topics, err
}

func formatID(id [16]byte) string {
	if id == [16]byte{} {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(id[:])
}

func namesOf(topics []client.Topic) []string {
	names := make([]string, len(topics))
	for i, topic := range topics {
		names[i] = topic.Name
	}
	return names
}

func (t *tool) list(ctx context.Context, c *client.Client) error {
	topics, err := t.matching(ctx, c)
	if err != nil {
		return err
	}
	return t.out.Result(namesOf(topics), func() {
		for _, topic := range topics {
			t.out.Linef("%s", topic.Name)
		}
	})
}

func (t *tool) delete(ctx context.Context, c *client.Client) error {
	topics, err := t.matching(ctx, c)
	if err != nil || len(topics) == 0 {
		return err
	}
	results, err := c.Admin.DeleteTopics(ctx, namesOf(topics)...)
	for _, result := range results.Sorted() {
		if result.Err != nil {
			err = errors.Join(err, fmt.Errorf("cannot delete topic '%s': %w", result.Topic, client.Worded(result.Err, result.ErrMessage)))
		}
	}
	return err
}
