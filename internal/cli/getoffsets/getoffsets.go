// Package getoffsets is the command that prints where partitions begin and end, as kafka-get-offsets.sh does.
package getoffsets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
)

// timeNames are the names of the special times -1, -2 and so on.
var timeNames = []string{"latest", "earliest", "max-timestamp", "earliest-local", "latest-tiered", "earliest-pending-upload"}

type row struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// rule selects the partitions from first up to but not including end, in the topics that match.
type rule struct {
	topics     *regexp.Regexp
	first, end int64
}

// New returns the command.
func New() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get-offsets",
		Short: "Print the offset at which partitions end, begin, or reach a time",
		Example: `  weir get-offsets --topic orders
  weir get-offsets --topic-partitions 'orders:0-3,audit.*' --time earliest`,
	}
	flags := cmd.Flags()
	topic := flags.String("topic", "", "only topics that match this `PATTERN`")
	numbers := flags.Int32Slice("partitions", nil, "only these partitions, as `N,...`")
	rules := flags.String("topic-partitions", "", "only these, as `PATTERN[:N|:FROM-TO],...`; TO is not included, and either end may be left out")
	when := flags.String("time", "latest", "a `TIME` in milliseconds since 1970, or one of "+strings.Join(timeNames, ", ")+" (-1 to -6)")
	excludeInternal := flags.Bool("exclude-internal-topics", false, "leave out the cluster's own topics, such as __consumer_offsets")
	output.AddJSONFlag(cmd)
	connection := client.AddFlags(cmd)
	connection.OlderNames("bootstrap-server", "broker-list")

	cmd.RunE = func(*cobra.Command, []string) error {
		selection, selectionErr := topicRules(*topic, *numbers)
		if *rules != "" {
			selection, selectionErr = parseRules(*rules)
		}
		timestamp, timeErr := parseTime(*when)
		if err := command.FirstError(selectionErr, timeErr,
			command.AtMostOne(cmd, "topic-partitions", "topic"),
			command.AtMostOne(cmd, "topic-partitions", "partitions"),
		); err != nil {
			return err
		}
		return connection.Run(cmd, func(ctx context.Context, c *client.Client) error {
			partitions, err := selectPartitions(ctx, c, selection, *excludeInternal)
			if err != nil {
				return err
			}
			return report(output.For(cmd), partitions, c.ListOffsets(ctx, partitions, client.OffsetQuery{Time: timestamp}))
		})
	}
	return cmd
}

func parseTime(text string) (int64, error) {
	if index := slices.Index(timeNames, strings.ToLower(text)); index >= 0 {
		return int64(-1 - index), nil
	}
	timestamp, err := strconv.ParseInt(text, 10, 64)
	if err != nil || timestamp < int64(-len(timeNames)) {
		return 0, command.Usagef("--time is %q; give milliseconds since 1970, or one of %s", text, strings.Join(timeNames, ", "))
	}
	return timestamp, nil
}

func topicRules(topic string, numbers []int32) ([]rule, error) {
	pattern, err := client.TopicPattern(cmp.Or(topic, ".*"))
	if len(numbers) == 0 {
		return []rule{{pattern, 0, math.MaxInt64}}, err
	}
	var rules []rule
	for _, number := range numbers {
		rules = append(rules, rule{pattern, int64(number), int64(number) + 1})
	}
	return rules, err
}

var partitionRange = regexp.MustCompile(`^(\d{0,10})(-?)(\d{0,10})$`)

func parseRules(text string) ([]rule, error) {
	var rules []rule
	for item := range strings.SplitSeq(text, ",") {
		topic, numbers, _ := strings.Cut(item, ":")
		pattern, err := client.TopicPattern(cmp.Or(topic, ".*"))
		if err != nil {
			return nil, err
		}
		match := partitionRange.FindStringSubmatch(numbers)
		if match == nil {
			return nil, command.Usagef("--topic-partitions holds %q; write TOPIC, TOPIC:N or TOPIC:FROM-TO", item)
		}
		parsed := rule{topics: pattern, end: math.MaxInt64}
		parsed.first, _ = strconv.ParseInt(cmp.Or(match[1], "0"), 10, 64)
		if match[3] != "" {
			parsed.end, _ = strconv.ParseInt(match[3], 10, 64)
		} else if match[1] != "" && match[2] == "" {
			parsed.end = parsed.first + 1
		}
		rules = append(rules, parsed)
	}
	return rules, nil
}

func selectPartitions(ctx context.Context, c *client.Client, rules []rule, excludeInternal bool) ([]client.Partition, error) {
	topics, err := c.AllTopics(ctx)
	if err != nil {
		return nil, err
	}
	var selected []client.Partition
	for _, topic := range topics {
		if topic.Internal && excludeInternal {
			continue
		}
		for _, partition := range topic.All() {
			if slices.ContainsFunc(rules, func(r rule) bool {
				return r.first <= int64(partition.Number) && int64(partition.Number) < r.end && r.topics.MatchString(topic.Name)
			}) {
				selected = append(selected, partition)
			}
		}
	}
	if len(selected) == 0 {
		return nil, errors.New("no partition matches; see those that exist with 'weir topics --describe'")
	}
	return selected, nil
}

// report prints the partitions that have an offset, and returns the errors of those that failed.
func report(out output.Printer, partitions []client.Partition, listed map[client.Partition]client.Listed) error {
	var rows []row
	var failures []error
	for _, partition := range partitions {
		if answer := listed[partition]; answer.Err != nil {
			failures = append(failures, fmt.Errorf("cannot get the offset of %s: %w", partition, answer.Err))
		} else if answer.Offset >= 0 {
			rows = append(rows, row{partition.Topic, partition.Number, answer.Offset})
		}
	}
	return errors.Join(append(failures, out.Result(rows, func() {
		for _, each := range rows {
			out.Linef("%s:%d:%d", each.Topic, each.Partition, each.Offset)
		}
	}))...)
}
