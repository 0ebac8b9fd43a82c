package runner

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/app"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/diary"
	"github.com/weirmq/weir/internal/sim/scenario"
)

// setUp makes the world of time 0.
func (r *run) setUp(t *sched.Task) error {
	for i := range r.scenario.Actors {
		r.cast(&r.scenario.Actors[i])
	}
	for _, topic := range r.scenario.Topics {
		if err := r.createTopic(t, topic); err != nil {
			return fmt.Errorf("setting up topic %s: %w", topic.Name, err)
		}
	}
	if r.cluster != nil {
		if err := r.electCoordinators(t); err != nil {
			return fmt.Errorf("setting up the coordinators: %w", err)
		}
	}
	for _, group := range r.scenario.Groups {
		if err := r.prepareGroup(t, group); err != nil {
			return fmt.Errorf("setting up group %s: %w", group.Name, err)
		}
	}
	if r.node != nil {
		r.mirror.update(t)
	}
	return nil
}

func (r *run) createTopic(t *sched.Task, topic scenario.Topic) error {
	r.partitions[topic.Name] = topic.Partitions
	var err error
	if spec := r.scenario.Cluster; spec != nil {
		err = r.admin.CreateTopicOn(t, topic.Name, spec.Place(topic.Partitions), client.Properties(topic.Config))
	} else {
		err = r.admin.CreateTopic(t, topic.Name, topic.Partitions, client.Properties(topic.Config))
	}
	if err != nil {
		return err
	}
	if err := r.awaitLeaders(t, topic.Name); err != nil {
		return err
	}
	records := app.Records(topic.Records, topic.Count, func() int { return r.Count("value " + topic.Name) })
	if len(records) == 0 {
		return nil
	}
	env := r.env
	env.Actor, env.Observer = "", r.observe
	producer, err := client.NewProducer(t.Scope(), env, client.Properties{"client.id": "set-up", "linger.ms": "10000"})
	if err != nil {
		return err
	}
	deliveries := make([]client.Delivery, len(records))
	for i, text := range records {
		m := client.Message{Topic: topic.Name}
		m.Key, m.Value = scenario.SplitRecord(text)
		if m.Key == nil {
			m.Partition = new(int32(i % topic.Partitions))
		}
		deliveries[i], err = producer.Send(t, m)
		if err != nil {
			return err
		}
	}
	err = producer.Flush(t)
	for i := 0; i < len(deliveries) && err == nil; i++ {
		_, err = deliveries[i].Wait(t)
	}
	return errors.Join(err, producer.Close(t))
}

// awaitLeaders waits until a topic's partitions serve. Kafka answers their creation before that.
func (r *run) awaitLeaders(t *sched.Task, topic string) error {
	for _, p := range r.partitionsOf(topic) {
		if _, err := r.admin.ListOffset(t, p, client.Latest, false); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) prepareGroup(t *sched.Task, group scenario.Group) error {
	if len(group.Config) > 0 {
		if err := r.admin.SetGroupConfigs(t, group.Name, client.Properties(group.Config)); err != nil {
			return err
		}
	}
	for _, commit := range group.Committed {
		at := client.Offset{Partition: client.Partition{Topic: commit.Topic, Index: int32(commit.Partition)}, Offset: int64(commit.Offset)}
		if err := r.admin.Commit(t, group.Name, at); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) partitionsOf(topics ...string) (all []client.Partition) {
	for _, topic := range topics {
		for index := range int32(r.partitions[topic]) {
			all = append(all, client.Partition{Topic: topic, Index: index})
		}
	}
	return all
}

func (r *run) administer(t *sched.Task, action scenario.Action) (err error) {
	at := client.Offset{Partition: client.Partition{Topic: action.Topic, Index: action.Index()}, Offset: int64(action.Offset)}
	switch action.Do {
	case scenario.Describe:
		return r.describe(t, action.Group)
	case scenario.AddPartitions:
		total := r.partitions[action.Topic] + max(action.Count, 1)
		err = r.admin.GrowTopic(t, action.Topic, total)
		if err == nil {
			r.partitions[action.Topic] = total
			err = r.awaitLeaders(t, action.Topic)
		}
	case scenario.DeleteRecords:
		err = r.admin.DeleteRecords(t, at)
	case scenario.DeleteOffsets:
		err = r.admin.DeleteCommits(t, action.Group, r.partitionsOf(action.Topic)...)
	case scenario.ResetOffsets:
		err = r.admin.Commit(t, action.Group, at)
	}
	if err == nil {
		r.note(diary.Administered{Action: action})
		if r.node != nil {
			r.mirror.changed.Notify()
		}
	}
	return err
}

// describe asks what kafka-consumer-groups.sh or kafka-share-groups.sh would.
func (r *run) describe(t *sched.Task, group string) error {
	topics, share := r.scenario.Reads(group)
	known, err := r.progress(t, group, share)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return fmt.Errorf("describing group %s: %w", group, err)
	}
	described := diary.Described{Group: group, Share: share}
	for _, p := range r.partitionsOf(topics...) {
		row, found := known[p]
		row.Partition = p
		if !found {
			row.Offset, row.Lag = -1, -1
		}
		row.End, err = r.admin.ListOffset(t, p, client.Latest, false)
		if err != nil {
			return fmt.Errorf("describing group %s: %w", group, err)
		} else if found && !share {
			row.Lag = row.End - row.Offset
		}
		described.Rows = append(described.Rows, row)
	}
	r.note(described)
	return nil
}

func (r *run) progress(t *sched.Task, group string, share bool) (map[client.Partition]diary.Progress, error) {
	known := map[client.Partition]diary.Progress{}
	if share {
		starts, err := r.admin.ShareOffsets(t, group)
		for _, start := range starts {
			known[start.Partition] = diary.Progress{Offset: start.StartOffset, Lag: start.Lag}
		}
		return known, err
	}
	commits, err := r.admin.Commits(t, group)
	for _, commit := range commits {
		known[commit.Partition] = diary.Progress{Offset: commit.Offset}
	}
	return known, err
}
