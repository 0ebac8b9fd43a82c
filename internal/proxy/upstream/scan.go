package upstream

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/wire"
)

// Scan visits the batches that reach into some offsets, as the client's login may read them, until visit fails.
// It knows which are aborted only below stable, which must not pass the log's last stable offset.
func (l *Log) Scan(t *sched.Task, client Client, offsets audit.Span, stable int64, visit func(b batch.Batch, isAborted bool) error) error {
	// Most scans are short, so they begin with small fetches.
	const firstBytes, mostBytes = 64 << 10, 4 << 20
	for next, maxBytes := offsets.From, int32(firstBytes); next < offsets.To; maxBytes = min(4*maxBytes, mostBytes) {
		isolation := readUncommitted
		if next < stable {
			isolation = readCommitted
		}
		row, err := l.fetch(t, client, next, maxBytes, isolation)
		if err != nil {
			return err
		}
		reached, err := visitBatches(row, visit)
		if err != nil {
			return err
		}
		if reached <= next { // a broker steps over compaction's holes, so this is no sign that there is nothing
			return refusal(kerr.OffsetNotAvailable.Code, "the topic", l.Name.Topic)
		}
		next = reached
	}
	return nil
}

// visitBatches returns where the last whole batch ends, or 0.
func visitBatches(row *kmsg.FetchResponseTopicPartition, visit func(b batch.Batch, isAborted bool) error) (end int64, err error) {
	aborts := wire.NewAborts(row.AbortedTransactions)
	for rest := row.RecordBatches; err == nil; {
		var b batch.Batch
		b, rest, err = batch.Split(rest)
		if errors.Is(err, batch.ErrIncomplete) {
			return end, nil
		}
		if err == nil {
			end = b.NextOffset()
			err = visit(b, aborts.Next(b))
		}
	}
	return end, err
}

func (l *Log) fetch(t *sched.Task, client Client, offset int64, maxBytes int32, isolation int8) (*kmsg.FetchResponseTopicPartition, error) {
	leader := l.leader.Load()
	if leader < 0 {
		return nil, refusal(kerr.LeaderNotAvailable.Code, "the topic", l.Name.Topic)
	}
	response, err := Ask[*kmsg.FetchResponse](t, client, l.cluster.timeout, leader, wire.FetchOfOne(l.Name, offset, maxBytes, isolation))
	if err != nil {
		return nil, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, cmp.Or(refusal(response.ErrorCode, "the topic", l.Name.Topic), fmt.Errorf("broker %d sent nothing of the topic %q", leader, l.Name.Topic))
	}
	row := &response.Topics[0].Partitions[0]
	return row, refusal(row.ErrorCode, "the topic", l.Name.Topic)
}
