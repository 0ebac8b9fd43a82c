package witness

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/proxy/upstream"
)

const (
	readCommitted int8 = 1
	// closingEpoch ends a session of Fetch or of ShareFetch.
	closingEpoch = -1
	// earliest is the timestamp by which ListOffsets names the start of a log.
	earliest = -2
	// maxPositions bounds those of one connection, against a client that outlives many topics.
	maxPositions = 1 << 18
)

// position is an offset that a Fetch names.
type position struct {
	log    *upstream.Log
	offset int64
	// isInDoubt is set if it may be past the log's end, which only the response can tell.
	isInDoubt bool
}

// fetch tells of each position at once, as the response may be a long poll away.
func (c *Connection) fetch(t hold, client event.Client, request *kmsg.FetchRequest) Sequel {
	var named []position
	for _, topic := range request.Topics {
		for _, row := range topic.Partitions {
			log := c.findLog(t, upstream.Ref{Name: topic.Topic, ID: topic.TopicID}, row.Partition)
			if log == nil {
				continue
			}
			p := position{log, row.FetchOffset, row.FetchOffset > log.Bounds().End}
			if !p.isInDoubt {
				c.fetching(client, p)
			}
			named = append(named, p)
		}
	}
	isolation := request.IsolationLevel
	closesSession := request.SessionID != 0 && request.SessionEpoch == closingEpoch

	return then(t, func(t hold, response *kmsg.FetchResponse) {
		if response != nil {
			c.fetched(t, client, named, isolation, response)
		}
		if closesSession {
			c.emit(event.FetchSessionClosed{Client: client})
		}
	})
}

func (w *Witness) fetching(client event.Client, p position) {
	bounds := p.log.Bounds()
	w.emit(event.Fetching{Client: client, Partition: p.log.Name, Offset: p.offset, LogStart: bounds.Start, LogEnd: bounds.End})
}

func (c *Connection) fetched(t hold, client event.Client, named []position, isolation int8, response *kmsg.FetchResponse) {
	if c.positions == nil || len(c.positions) > maxPositions {
		c.positions = map[*upstream.Log]int64{}
	}
	for _, p := range named {
		c.positions[p.log] = p.offset
	}
	eachRow := func(visit func(*upstream.Log, *kmsg.FetchResponseTopicPartition)) {
		for _, topic := range response.Topics {
			for i := range topic.Partitions {
				row := &topic.Partitions[i]
				if log := c.findLog(t, upstream.Ref{Name: topic.Topic, ID: topic.TopicID}, row.Partition); log != nil {
					visit(log, row)
				}
			}
		}
	}

	eachRow(func(log *upstream.Log, row *kmsg.FetchResponseTopicPartition) {
		switch row.ErrorCode {
		case kerr.OffsetOutOfRange.Code:
			c.outOfRange(t, client, log)
		case 0:
			log.Learn(audit.Bounds{Start: row.LogStartOffset, Stable: row.LastStableOffset, HighWatermark: row.HighWatermark})
		}
	})
	for _, p := range named {
		if p.isInDoubt && p.offset <= p.log.Bounds().End {
			c.fetching(client, p)
		}
	}
	if !c.hasLeft.Load() {
		eachRow(func(log *upstream.Log, row *kmsg.FetchResponseTopicPartition) { c.served(client, log, isolation, row) })
	}
}

// outOfRange asks where the log is, which the response does not say.
func (c *Connection) outOfRange(t hold, client event.Client, log *upstream.Log) {
	offset, bounds := c.positions[log], log.Bounds()
	if bounds.Start <= offset && offset <= bounds.End {
		c.measureBriefly(t, []string{log.Name.Topic}) // failing that, the client's own reset will tell
	}
	if start := log.Bounds().Start; bounds.Start <= offset && offset < start {
		c.fetching(client, position{log: log, offset: offset})
	}
	c.emit(event.OutOfRange{Client: client, Partition: log.Name, FetchOffset: offset, LogStart: log.Bounds().Start})
}

func (c *Connection) served(client event.Client, log *upstream.Log, isolation int8, row *kmsg.FetchResponseTopicPartition) {
	extent := batch.ExtentOf(row.RecordBatches)
	if row.ErrorCode != 0 || extent.End == 0 {
		return
	}
	log.NoteTransactional(extent.TransactionsEnd)
	// A session that began over another connection names only the positions that have moved. The
	// others were at the log's end, so they are where a batch begins.
	offset, isKnown := c.positions[log]
	if !isKnown {
		offset = extent.First
	}
	if extent.End > offset {
		c.emit(event.Served{
			Client: client, Partition: log.Name, FetchOffset: offset, LastOffset: extent.End - 1,
			ReadCommitted: isolation == readCommitted, MayHoldTransactions: extent.TransactionsEnd > offset,
		})
	}
}

func (c *Connection) listOffsets(t hold, client event.Client, request *kmsg.ListOffsetsRequest) Sequel {
	asked := map[event.Partition]int64{}
	for _, topic := range request.Topics {
		for _, row := range topic.Partitions {
			asked[event.Partition{Topic: topic.Topic, Index: row.Partition}] = row.Timestamp
		}
	}
	return ifAnswered(t, func(t hold, response *kmsg.ListOffsetsResponse) {
		for _, topic := range response.Topics {
			for _, row := range topic.Partitions {
				if len(row.OldStyleOffsets) > 0 {
					row.Offset = row.OldStyleOffsets[0]
				}
				if row.ErrorCode != 0 {
					continue
				}
				if log := c.findLog(t, upstream.Ref{Name: topic.Topic}, row.Partition); log != nil {
					c.listed(client, log, asked[log.Name], row.Offset)
				}
			}
		}
	})
}

func (w *Witness) listed(client event.Client, log *upstream.Log, timestamp, offset int64) {
	if timestamp == earliest {
		log.Learn(audit.Bounds{Start: offset})
	} else {
		log.Learn(audit.Bounds{HighWatermark: offset})
	}
	w.emit(event.OffsetListed{Client: client, Partition: log.Name, Timestamp: timestamp, Offset: offset})
}
