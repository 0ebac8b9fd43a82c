package console

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
)

// RecordQuery chooses a page of a partition's records. At most one of its three places
// is set; with none, the page is the last.
type RecordQuery struct {
	// Offset and TimeMillis are where the page begins. Before is where it ends.
	Offset, TimeMillis, Before *int64
	// Filter is text in the key, the value or a header, in any letter case.
	Filter string
	Limit  int
}

// RecordPage is every record that passes the filter from FromOffset, below NextOffset, in order.
type RecordPage struct {
	Records    []Record `json:"records"`
	FromOffset int64    `json:"from_offset"`
	NextOffset int64    `json:"next_offset"`
	// ScanLimited says that the page is short because a request may read only so much.
	ScanLimited bool `json:"scan_limited"`
	Bounds
}

// Records reads a page of a partition. A place outside the log means its nearer end.
func (c *Console) Records(ctx context.Context, topic string, partition int32, query RecordQuery) (page RecordPage, err error) {
	err = c.withScanSlot(ctx, topic, func(q *inquiry, md metadata) error {
		page, err = q.readPage(md, partitionID{topic, partition}, query, scanBudget)
		return err
	})
	return page, err
}

func (q *inquiry) readPage(md metadata, p partitionID, query RecordQuery, budget int64) (page RecordPage, err error) {
	log, err := q.openLog(md, p, budget)
	if err != nil {
		return page, err
	}
	if query.TimeMillis != nil {
		found, err := log.listOffset(*query.TimeMillis, readUncommitted)
		if err != nil {
			return page, err
		}
		query.Offset = cmp.Or(nullIfNegative(found), &log.HighWatermark)
	}
	s := scan{partitionLog: log, filter: bytes.ToLower([]byte(query.Filter)), limit: query.Limit, detail: inBrief}
	inLog := func(offset *int64) int64 { return max(log.StartOffset, min(*offset, log.HighWatermark)) }
	if query.Offset != nil {
		page, err = s.forward(inLog(query.Offset), log.HighWatermark)
	} else {
		page, err = s.backward(inLog(cmp.Or(query.Before, &log.HighWatermark)))
	}
	if err != nil {
		return page, err
	}
	page.Records = nonNil(page.Records)
	page.Bounds = log.Bounds
	return page, log.resolveOutcomes(page.Records, min(budget, markerBudget))
}

// Record reads one record, with much more of its content than a page has.
func (c *Console) Record(ctx context.Context, topic string, partition int32, offset int64) (record Record, err error) {
	err = c.withScanSlot(ctx, topic, func(q *inquiry, md metadata) error {
		log, err := q.openLog(md, partitionID{topic, partition}, scanBudget)
		if err != nil {
			return err
		}
		var page RecordPage
		if log.StartOffset <= offset && offset < log.HighWatermark {
			page, err = log.readOne(offset, inFull)
			if err != nil {
				return err
			}
		}
		if len(page.Records) == 0 {
			return errcode.New(kerr.OffsetOutOfRange, "%s has no record at offset %d; its log starts at %d, and its high watermark is %d",
				log.subject(), offset, log.StartOffset, log.HighWatermark)
		}
		err = log.resolveOutcomes(page.Records, markerBudget)
		record = page.Records[0]
		return err
	})
	return record, err
}

// maxMergedPartitions is how many partitions a topic's latest records are taken from.
const maxMergedPartitions = 50

// LatestRecords is the newest records of a topic, by timestamp and oldest first.
type LatestRecords struct {
	Records []Record `json:"records"`
	// ScanLimited says that records which were not read might have belonged here.
	ScanLimited bool      `json:"scan_limited"`
	Problems    []Problem `json:"problems"`
}

// Latest merges the last records of the partitions that were written last, which share one budget.
func (c *Console) Latest(ctx context.Context, topic, filter string, limit int) (merged LatestRecords, err error) {
	err = c.withScanSlot(ctx, topic, func(q *inquiry, md metadata) error {
		partitions := partitionsOf(topic, md.topics[topic].Partitions)
		led := q.byLeader(md, partitions)
		starts := q.listOffsets(led, earliest, readUncommitted)
		ends := q.listOffsets(led, latest, readUncommitted)
		partitions = slices.DeleteFunc(partitions, func(p partitionID) bool { return ends[p].Offset <= starts[p].Offset })
		newest := q.listOffsets(q.byLeader(md, partitions), newestTimestamp, readUncommitted)
		slices.SortStableFunc(partitions, func(a, b partitionID) int { return cmp.Compare(newest[b].Timestamp, newest[a].Timestamp) })

		for i, p := range partitions {
			row, ok := newest[p]
			if ok && len(merged.Records) == limit && row.Timestamp <= timeOf(merged.Records[0]) {
				break // neither this partition nor any after it has a newer record
			}
			if i == maxMergedPartitions {
				merged.ScanLimited = true
				break
			}
			budget := scanBudget / int64(min(len(partitions), maxMergedPartitions))
			page, err := q.readPage(md, p, RecordQuery{Filter: filter, Limit: limit}, budget)
			if Forbidden(err) {
				return err
			}
			if err != nil {
				q.addProblem(md.topics[topic].Partitions[p.index].Leader, err)
				continue
			}
			all := append(merged.Records, page.Records...)
			slices.SortStableFunc(all, func(a, b Record) int { return cmp.Compare(timeOf(a), timeOf(b)) })
			merged.Records = all[max(len(all)-limit, 0):]
			merged.ScanLimited = merged.ScanLimited || page.ScanLimited
		}
		merged.Records = nonNil(merged.Records)
		merged.Problems = q.sortedProblems()
		return nil
	})
	return merged, err
}

func timeOf(r Record) int64 {
	if r.TimestampMillis == nil {
		return -1
	}
	return *r.TimestampMillis
}

// withScanSlot runs work on a topic that exists, when it is its turn to read records.
func (c *Console) withScanSlot(ctx context.Context, topic string, work func(*inquiry, metadata) error) error {
	select {
	case c.scans <- struct{}{}:
		defer func() { <-c.scans }()
	case <-ctx.Done():
		return ctx.Err()
	}
	q := newInquiry(ctx, c.source)
	md, _, err := q.topicMetadata(topic)
	if err != nil {
		return err
	}
	return work(q, md)
}
