package salvage

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/partition"
)

// metadata is what is left of it, and what the partitions' directories can add.
type metadata struct {
	state *meta.State
	// incomplete means that records are lost. Only then is a directory without a topic taken for a lost one's.
	incomplete, interrupted bool
	batches                 int
	missing                 []*missingTopic
}

// missingTopic has directories that the metadata does not account for.
type missingTopic struct {
	name       string
	id         [16]byte
	partitions int32
	dirs       []string
	// refusal is why it cannot be put back.
	refusal error
}

func (in *inspection) readMetadata(t *sched.Task, interrupted bool) error {
	m := &in.metadata
	m.state, m.interrupted = meta.NewState(config.Values{}), interrupted
	lost, err := in.readLog(t, datadir.Metadata, Damage{Kind: Metadata}, nil, func(b batch.Batch) (replayErr error) {
		m.batches++
		if err := b.Each(func(r *batch.Record) bool {
			replayErr = m.state.Replay(meta.Record{Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)})
			return replayErr == nil
		}); err != nil {
			return err
		}
		return replayErr
	})
	m.incomplete = lost || interrupted
	return err
}

// claim tells whether a partition's directory has a topic, or may have had one in what is lost.
func (in *inspection) claim(dir, name string, id datadir.PartitionID) bool {
	m := &in.metadata
	if topic := m.state.Image().TopicByID(id.Topic); topic != nil && id.Index < topic.Partitions {
		return true
	}
	m.incomplete = m.incomplete || m.batches == 0
	if !m.incomplete {
		return false
	}
	at := slices.IndexFunc(m.missing, func(topic *missingTopic) bool { return topic.id == id.Topic })
	if at < 0 {
		at, m.missing = len(m.missing), append(m.missing, &missingTopic{name: name, id: id.Topic})
	}
	topic := m.missing[at]
	topic.partitions, topic.dirs = max(topic.partitions, id.Index+1), append(topic.dirs, dir)
	return true
}

func (in *inspection) judgeMetadata() {
	m := &in.metadata
	if !m.incomplete {
		return
	}
	if m.interrupted {
		in.add(Damage{Kind: Metadata, File: in.disk.Display(datadir.SalvagingFile), Cause: "a salvage of the metadata was interrupted", Remedy: "it is finished"}, nil, nil)
	}
	draft := m.state.Draft()
	for _, topic := range m.missing {
		d := Damage{Kind: Metadata, File: in.disk.Display(topic.dirs[0]), Topic: topic.name, Cause: "the metadata has lost this partition"}
		topic.refusal = topic.restore(draft)
		if topic.refusal != nil {
			d.Remedy = fmt.Sprintf("the topic's directories are set aside, as it cannot be put back: %v", topic.refusal)
		} else if m.state.Image().TopicByID(topic.id) != nil {
			d.Remedy = fmt.Sprintf("the topic is grown to %d partitions", topic.partitions)
		} else {
			d.Remedy = fmt.Sprintf("the topic is put back with %d partitions and no limit on retention; check that count, and set its settings again", topic.partitions)
		}
		in.add(d, nil, nil)
	}
	in.Notes = append(in.Notes, "records of the metadata are lost: settings, users and ACLs may be missing or as they once were, and deleted ones may be back")
}

// restore errs on the side of keeping records, as the topic's own settings are gone.
func (topic *missingTopic) restore(draft *meta.Draft) error {
	if known := draft.TopicByID(topic.id); known != nil {
		return draft.GrowTopic(known.Name, topic.partitions)
	}
	settings := config.Overrides{}.With(config.Topic, config.RetentionMs.Name(), "-1").With(config.Topic, config.RetentionBytes.Name(), "-1")
	if meta.IsInternal(topic.name) {
		// Keys are spread by the count, and a partition that was never written to has no directory.
		count := map[string]config.Setting[int]{
			meta.OffsetsTopic: config.OffsetsTopicPartitions, meta.TransactionsTopic: config.TransactionsTopicPartitions, meta.ShareStateTopic: config.ShareStateTopicPartitions,
		}[topic.name]
		topic.partitions = max(topic.partitions, int32(count.Get(config.Values{})))
		settings = settings.With(config.Topic, config.CleanupPolicy.Name(), "compact")
	}
	_, err := draft.CreateTopic(topic.name, topic.id, topic.partitions, settings)
	return err
}

// completeMetadata puts back the topics, and raises the counters past all that the logs hold:
// a producer id that was given twice would pass one's writes off as the other's.
func (in *inspection) completeMetadata(t *sched.Task, aside string) error {
	draft := in.metadata.state.Draft()
	for _, topic := range in.metadata.missing {
		if topic.refusal == nil {
			if err := topic.restore(draft); err != nil {
				return err
			}
			continue
		}
		for _, dir := range topic.dirs {
			if err := in.setAside(t, dir, aside); err != nil {
				return err
			}
		}
	}
	// Some starts and some blocks of ids have left no batch.
	const margin = 100
	draft.SkipAhead(meta.NewID(t.Scope().Host()), in.leaderEpoch+margin, in.producerID+margin*meta.ProducerIDBlock)

	var records []batch.Record
	for _, record := range draft.Records() {
		records = append(records, batch.Record{Timestamp: t.Now().UnixMilli(), Key: record.Key, Value: record.Value})
	}
	scope := t.Scope().Child()
	defer scope.Stop(t)
	log, err := partition.Open(t, partition.Env{Scope: scope, Store: in.store}, partition.Spec{Dir: datadir.Metadata}, partition.InternalConfig(false))
	if err != nil {
		return err
	}
	if _, err := log.Append(t.Now(), batch.Build(batch.Anonymous, batch.None, records...), partition.Guard{}); err != nil {
		return err
	}
	return log.Checkpoint(t, t.Now())
}

// No checksum covers a leader epoch, and a client may make up its producer id. Neither must use all the rest up.
const maxBelievedEpoch, maxBelievedProducerID = 1 << 24, 1 << 56
