package witness

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/proxy/upstream"
)

const acksNone, acksAll = 0, -1

// write is one batch of a Produce.
type write struct {
	log        *upstream.Log
	records    int64
	producerID int64
	epoch      int16
	digests    []event.RecordDigest
	// storedBefore is where the records ended that were known to be stored when the batch came.
	storedBefore int64
}

// produce learns nothing under acks=0, as only a response has the offsets.
func (c *Connection) produce(t hold, client event.Client, request *kmsg.ProduceRequest) Sequel {
	if request.Acks == acksNone {
		return nil
	}
	var writes []write
	for _, topic := range request.Topics {
		for _, row := range topic.Partitions {
			log := c.findLog(t, upstream.Ref{Name: topic.Topic, ID: topic.TopicID}, row.Partition)
			if b, _, err := batch.Split(row.Records); log != nil && err == nil {
				writes = append(writes, write{log, int64(b.Count()), b.ProducerID(), b.ProducerEpoch(), c.digest(t.Task, b), log.Bounds().HighWatermark})
			}
		}
	}
	acks, transactionalID := request.Acks, request.TransactionID
	sentAt := t.Now()

	return then(t, func(_ hold, response *kmsg.ProduceResponse) {
		if response == nil {
			for _, w := range writes {
				c.mayHaveWritten(w)
			}
			return
		}
		rows := rowFinder[write]{rows: writes, logOf: func(w write) *upstream.Log { return w.log }}
		for _, topic := range response.Topics {
			known := c.env.Cluster.Topic(upstream.Ref{Name: topic.Topic, ID: topic.TopicID})
			for _, row := range topic.Partitions {
				w, found := rows.find(known.Log(row.Partition))
				switch {
				case !found:
				case row.ErrorCode == 0 && row.BaseOffset >= 0:
					c.wrote(client, w, row.BaseOffset, acks)
					if transactionalID != nil {
						c.enrol(event.Transactor{TransactionalID: *transactionalID, ProducerID: w.producerID, Epoch: w.epoch}, sentAt, w.log.Name)
					}
				case row.ErrorCode == kerr.RequestTimedOut.Code || row.ErrorCode == kerr.NotEnoughReplicasAfterAppend.Code:
					c.mayHaveWritten(w)
				case transactionalID != nil:
					c.noteFencing(event.Transactor{TransactionalID: *transactionalID, ProducerID: w.producerID, Epoch: w.epoch}, row.ErrorCode)
				}
			}
		}
	})
}

func (w *Witness) digest(t *sched.Task, b batch.Batch) (digests []event.RecordDigest) {
	if w.env.Inflating != nil {
		_ = w.env.Inflating.Afford(t, b, func() error { // it fails only if the connection has closed
			digests = audit.Digest(b)
			return nil
		})
	}
	return digests
}

func (w *Witness) wrote(client event.Client, done write, firstOffset int64, acks int16) {
	end := firstOffset + done.records
	seen := audit.Bounds{End: end}
	if acks == acksAll {
		seen.HighWatermark = end
	}
	done.log.Learn(seen)
	w.emit(event.Written{
		Client: client, Partition: done.log.Name, FirstOffset: firstOffset, LastOffset: end - 1, ProducerID: done.producerID, Digests: done.digests,
		// A broker answers a retry that it recognises with the offsets of the first attempt.
		Duplicate: done.producerID != batch.NoProducerID && firstOffset < done.storedBefore,
	})
}

func (w *Witness) mayHaveWritten(unsure write) {
	if len(unsure.digests) > 0 {
		w.emit(event.WriteInDoubt{Partition: unsure.log.Name, ProducerID: unsure.producerID, Digests: unsure.digests})
	}
}

// rowFinder matches a response's rows with its request's, which a broker may answer in any order.
type rowFinder[Row any] struct {
	rows  []Row
	logOf func(Row) *upstream.Log
	index map[*upstream.Log]int
}

func (f *rowFinder[Row]) find(log *upstream.Log) (none Row, found bool) {
	const mostSearched = 16
	at := -1
	if len(f.rows) <= mostSearched {
		at = slices.IndexFunc(f.rows, func(row Row) bool { return f.logOf(row) == log })
	} else if i, isIndexed := f.indexed()[log]; isIndexed {
		at = i
	}
	if at < 0 {
		return none, false
	}
	return f.rows[at], true
}

func (f *rowFinder[Row]) indexed() map[*upstream.Log]int {
	if f.index == nil {
		f.index = make(map[*upstream.Log]int, len(f.rows))
		for i, row := range f.rows {
			f.index[f.logOf(row)] = i
		}
	}
	return f.index
}
