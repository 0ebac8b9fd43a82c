package witness

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/wire"
	"github.com/weirmq/weir/internal/proxy/upstream"
)

// deleteRecords asks first where the logs start, so that it is not blamed for what retention took.
func (w *Witness) deleteRecords(t hold, request *kmsg.DeleteRecordsRequest) Sequel {
	var topics []string
	for _, topic := range request.Topics {
		topics = append(topics, topic.Topic)
	}
	measured := w.measureBriefly(t, topics) // the history goes without a topic that was not
	starts := map[*upstream.Log]int64{}
	for _, topic := range request.Topics {
		for _, row := range topic.Partitions {
			if log := w.env.Cluster.Topic(upstream.Ref{Name: topic.Topic}).Log(row.Partition); log != nil && measured[topic.Topic] != nil {
				starts[log] = log.Bounds().Start
			}
		}
	}

	return ifAnswered(t, func(_ hold, response *kmsg.DeleteRecordsResponse) {
		for _, topic := range response.Topics {
			for _, row := range topic.Partitions {
				log := w.env.Cluster.Topic(upstream.Ref{Name: topic.Topic}).Log(row.Partition)
				if start, isKnown := starts[log]; isKnown && row.ErrorCode == 0 && row.LowWatermark > start {
					log.Learn(audit.Bounds{Start: row.LowWatermark})
					w.emit(event.Trimmed{Partition: log.Name, OldStart: start, NewStart: row.LowWatermark})
				}
			}
		}
	})
}

func (w *Witness) topicsDeleted(t hold, response *kmsg.DeleteTopicsResponse) {
	for _, topic := range response.Topics {
		ref := upstream.Ref{ID: topic.TopicID}
		if topic.TopicID == [16]byte{} {
			ref.Name = wire.OrEmpty(topic.Topic)
		}
		if topic.ErrorCode == 0 {
			w.env.Cluster.Forget(t.Now(), ref)
		}
	}
}

// measureBriefly returns the ends of the topics that could be measured while a client waits.
func (w *Witness) measureBriefly(t hold, topics []string) (ends map[string][]int64) {
	_ = t.ask(func(t *sched.Task) (err error) { // ends lacks the others
		ends, err = w.env.Cluster.Measure(t, topics)
		return err
	})
	return ends
}
