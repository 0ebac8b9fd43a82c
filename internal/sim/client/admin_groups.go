package client

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
)

// Commits returns a group's committed offsets, leaving out those that an open
// transaction holds.
func (a *Admin) Commits(t *sched.Task, group string) (offsets []Offset, err error) {
	err = a.do(t, func() (err error) {
		offsets, err = a.fetchOffsets(t, Outsider(group), false, nil)
		return err
	})
	return slices.DeleteFunc(offsets, func(o Offset) bool { return o.Offset < 0 }), err
}

// Commit sets the offsets of a group that has no members.
func (a *Admin) Commit(t *sched.Task, group string, offsets ...Offset) error {
	return a.do(t, func() error { return a.commitOffsets(t, Outsider(group), offsets) })
}

// DeleteCommits removes some of a group's offsets.
func (a *Admin) DeleteCommits(t *sched.Task, group string, partitions ...Partition) error {
	return a.do(t, func() error {
		request := &kmsg.OffsetDeleteRequest{Group: group}
		for name, indexes := range indexesByTopic(slices.SortedFunc(slices.Values(partitions), comparePartitions)) {
			topic := kmsg.OffsetDeleteRequestTopic{Topic: name}
			for _, index := range indexes {
				topic.Partitions = append(topic.Partitions, kmsg.OffsetDeleteRequestTopicPartition{Partition: index})
			}
			request.Topics = append(request.Topics, topic)
		}
		_, err := askCoordinator(&a.base, t, groupKey(group), request, func(response *kmsg.OffsetDeleteResponse) error {
			err := kerr.ErrorForCode(response.ErrorCode)
			for _, topic := range response.Topics {
				for _, p := range topic.Partitions {
					err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
				}
			}
			return err
		})
		return err
	})
}

// DeleteGroup removes an empty group of any type.
func (a *Admin) DeleteGroup(t *sched.Task, group string) error {
	return a.do(t, func() error {
		request := &kmsg.DeleteGroupsRequest{Groups: []string{group}}
		_, err := askCoordinator(&a.base, t, groupKey(group), request, func(response *kmsg.DeleteGroupsResponse) error {
			return firstError(response.Groups, func(r kmsg.DeleteGroupsResponseGroup) error { return kerr.ErrorForCode(r.ErrorCode) })
		})
		return err
	})
}

// ShareProgress is how far a share group is with one partition. Unknown is -1.
type ShareProgress struct {
	Partition
	StartOffset, Lag int64
}

// ShareOffsets returns a share group's progress, in order of partition.
func (a *Admin) ShareOffsets(t *sched.Task, group string) (progress []ShareProgress, err error) {
	err = a.do(t, func() error {
		progress = nil
		request := &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: group}}}
		_, err := askCoordinator(&a.base, t, groupKey(group), request, func(response *kmsg.DescribeShareGroupOffsetsResponse) error {
			if len(response.Groups) == 0 {
				return errEmptyResponse
			}
			err := refusal(response.Groups[0].ErrorCode, response.Groups[0].ErrorMessage)
			for _, topic := range response.Groups[0].Topics {
				for _, p := range topic.Partitions {
					err = cmp.Or(err, refusal(p.ErrorCode, p.ErrorMessage))
					progress = append(progress, ShareProgress{Partition{Topic: topic.Topic, Index: p.Partition}, p.StartOffset, p.Lag})
				}
			}
			return err
		})
		return err
	})
	slices.SortFunc(progress, func(a, b ShareProgress) int { return comparePartitions(a.Partition, b.Partition) })
	return progress, err
}
