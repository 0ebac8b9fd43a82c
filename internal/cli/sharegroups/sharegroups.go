// Package sharegroups is the command that lists, describes, deletes and resets share groups, as kafka-share-groups.sh does.
package sharegroups

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/groups"
	"github.com/weirmq/weir/internal/cli/output"
)

type tool struct{ *groups.Tool }

// New returns the command.
func New() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "share-groups",
		Short: "List, describe and delete share groups, and reset their offsets",
		Example: `  weir share-groups --describe --group workers
  weir share-groups --reset-offsets --group workers --topic jobs --to-earliest --execute`,
	}
	t := tool{groups.NewTool(cmd, groups.Kind{Name: "share", Types: []string{"Share"}, States: []string{"Stable", "Dead", "Empty"}})}
	cmd.Flags().Lookup("topic").Usage = "a topic to reset or forget, as `NAME`; to reset some partitions, NAME:0,1,2; repeatable"

	cmd.RunE = func(*cobra.Command, []string) error {
		return t.Run(groups.Actions{List: t.list, Describe: t.describe, DeleteOffsets: t.deleteOffsets, Store: store{}, ResetNeedsMode: true})
	}
	return cmd
}

func (t tool) list(ctx context.Context, c *client.Client) error {
	listings, err := t.ListInStates(ctx, c)
	if err != nil {
		return err
	}
	return t.Out.Result(listings, func() {
		type row struct {
			Group string `column:"GROUP,15"`
			State string `column:"STATE"`
		}
		var rows []row
		for _, listing := range listings {
			rows = append(rows, row{listing.Group, listing.State})
			if !t.Has("state") {
				t.Out.Linef("%s", listing.Group)
			}
		}
		if t.Has("state") {
			t.Out.Table(rows, output.Layout{})
		}
	})
}

type deletionRow struct {
	Topic  string `json:"topic" column:"TOPIC,15"`
	Status string `json:"status" column:"STATUS"`
}

func (t tool) deleteOffsets(ctx context.Context, c *client.Client) error {
	request := kmsg.NewPtrDeleteShareGroupOffsetsRequest()
	request.GroupID = t.Groups[0]
	for _, topic := range slices.Compact(slices.Sorted(slices.Values(t.Topics))) {
		if strings.Contains(topic, ":") {
			return command.Usagef("a share group forgets only whole topics; remove the partitions from --topic %s", topic)
		}
		request.Topics = append(request.Topics, kmsg.DeleteShareGroupOffsetsRequestTopic{Topic: topic})
	}
	response, err := request.RequestWith(ctx, c)
	if err == nil {
		err = client.Error(response.ErrorCode, response.ErrorMessage)
	}
	if errors.Is(err, kerr.GroupIDNotFound) {
		return t.NotFound(request.GroupID)
	} else if err != nil {
		return err
	}
	var rows []deletionRow
	var failure error
	for _, topic := range response.Topics {
		err := client.Error(topic.ErrorCode, topic.ErrorMessage)
		rows = append(rows, deletionRow{topic.Topic, groups.Status(err)})
		if err != nil {
			failure = errors.New("some offsets were not deleted; see their status above")
		}
	}
	slices.SortFunc(rows, func(a, b deletionRow) int { return cmp.Compare(a.Topic, b.Topic) })
	return errors.Join(failure, t.Out.Result(rows, func() {
		t.Out.Linef("")
		t.Out.Table(rows, output.Layout{})
	}))
}
