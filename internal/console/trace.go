package console

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/audit/history"
	"github.com/weirmq/weir/internal/base/errcode"
)

// Trace is what happened to some records of a topic.
type Trace struct {
	Topic   string        `json:"topic"`
	Records []RecordTrace `json:"records"`
	// Search is null for a trace by offset.
	Search *Search `json:"search"`
	// HistorySince is the time from which every node that answered has its history.
	HistorySince time.Time `json:"history_since"`
	// Gaps leaves out those that ended before the records were written.
	Gaps     []Gap     `json:"gaps"`
	Problems []Problem `json:"problems"`
}

// Gap is a time for which a node's history may lack steps.
type Gap struct {
	Node  int32            `json:"node"`
	From  time.Time        `json:"from"`
	Until time.Time        `json:"until"`
	Cause history.GapCause `json:"cause"`
	Text  string           `json:"text"`
}

// Presence says whether the log holds a record.
type Presence string

// The presences.
const (
	Present Presence = "present"
	// Trimmed is below the log's start.
	Trimmed Presence = "trimmed"
	// Compacted is an offset within the log that holds no record.
	Compacted Presence = "compacted"
	// Unread is an offset whose leader could not be asked.
	Unread Presence = "unread"
)

// RecordTrace is what happened to one record.
type RecordTrace struct {
	Partition int32    `json:"partition"`
	Offset    int64    `json:"offset"`
	Presence  Presence `json:"presence"`
	// Record is null unless it is present.
	Record *Record `json:"record"`
	// Steps is the record's own story: its write, its transaction and its removal.
	Steps    []Step       `json:"steps"`
	Groups   []GroupTrace `json:"groups"`
	Findings []Finding    `json:"findings"`
	// BlindSpots is what the audit could not see there, so that deliveries or findings may be missing.
	BlindSpots []audit.BlindSpot `json:"blind_spots"`
}

// GroupTrace is what one group did with a record.
type GroupTrace struct {
	// Group is empty for the readers whose group is not known.
	Group string `json:"group"`
	Steps []Step `json:"steps"`
}

// TraceOffset traces one record, which may have been removed.
func (c *Console) TraceOffset(ctx context.Context, topic string, partition int32, offset int64) (trace Trace, err error) {
	err = c.withScanSlot(ctx, topic, func(q *inquiry, md metadata) error {
		if int(partition) >= len(md.topics[topic].Partitions) {
			return refusal(kerr.UnknownTopicOrPartition.Code, nil, partitionID{topic, partition}.subject())
		}
		trace, err = q.trace(md, topic, []history.Position{{Partition: partition, Offset: offset}}, c.startFindings(ctx, topic))
		return err
	})
	return trace, err
}

// TraceKey goes on with a search for about a second, and traces the latest records that the whole search has found.
func (c *Console) TraceKey(ctx context.Context, topic string, query KeyQuery) (trace Trace, err error) {
	err = c.withScanSlot(ctx, topic, func(q *inquiry, md metadata) error {
		awaitFindings := c.startFindings(ctx, topic)
		matches, search, err := q.searchKey(md, topic, query)
		if err != nil {
			return err
		}
		positions := make([]history.Position, len(matches))
		for i, match := range matches {
			positions[i] = match.Position
		}
		trace, err = q.trace(md, topic, positions, awaitFindings)
		trace.Search = search
		return err
	})
	return trace, err
}

// startFindings asks the audit while the log is read, as its report may wait for owners to settle, and for the disk.
func (c *Console) startFindings(ctx context.Context, topic string) (await func() (FindingList, error)) {
	var list FindingList
	var err error
	var asking sync.WaitGroup
	asking.Go(func() {
		list, err = c.Findings(ctx, FindingQuery{Page: Page{Limit: math.MaxInt32}, Filter: audit.Filter{Topic: topic}})
	})
	return func() (FindingList, error) {
		asking.Wait()
		return list, err
	}
}

// tracer puts a trace together from the log, the findings and the nodes' histories.
type tracer struct {
	*inquiry
	metadata metadata
	topic    string
	// records and stories have an element for each position.
	records   []RecordTrace
	histories []history.Record
}

func (q *inquiry) trace(md metadata, topic string, positions []history.Position, awaitFindings func() (FindingList, error)) (Trace, error) {
	t := &tracer{inquiry: q, metadata: md, topic: topic}
	if err := t.readRecords(positions); err != nil {
		return Trace{}, err
	}
	// The findings come first, as asking for them makes the audit report its latest deliveries to the history.
	findings, err := awaitFindings()
	if err != nil {
		return Trace{}, err
	}
	report, err := t.askHistory(history.Query{Records: positions})
	if err != nil {
		return Trace{}, err
	}
	for i := range positions {
		t.histories = append(t.histories, report.Record(i))
	}
	decisions, err := t.findDecisions()
	if err != nil {
		return Trace{}, err
	}
	for i := range t.records {
		t.records[i].addSteps(t.histories[i], decisions[i])
		t.records[i].addFindings(findings)
	}
	if err := t.hideForbidden(); err != nil {
		return Trace{}, err
	}
	for i := range t.records {
		t.records[i].addTexts()
	}
	trace := Trace{Topic: topic, Records: nonNil(t.records), Gaps: t.gapsIn(report), Problems: q.sortedProblems()}
	for _, answer := range report.Answers {
		if answer.Since.After(trace.HistorySince) {
			trace.HistorySince = answer.Since
		}
	}
	return trace, nil
}

// readRecords looks each position up in the log. A leader that is down leaves its records Unread.
func (t *tracer) readRecords(positions []history.Position) error {
	logs := map[int32]*partitionLog{}
	for _, position := range positions {
		traced := RecordTrace{Partition: position.Partition, Offset: position.Offset, Presence: Unread}
		log := logs[position.Partition]
		var err error
		if log == nil {
			log, err = t.openLog(t.metadata, partitionID{t.topic, position.Partition}, scanBudget)
		}
		if err == nil && position.Offset >= log.HighWatermark {
			return errcode.New(kerr.OffsetOutOfRange, "%s has no offset %d yet; its next record will have offset %d",
				log.subject(), position.Offset, log.HighWatermark)
		}
		if err == nil {
			logs[position.Partition] = log
			err = traced.read(log)
		}
		if Forbidden(err) {
			return err
		}
		t.addProblem(ThisNode, err)
		t.records = append(t.records, traced)
	}
	return nil
}

func (r *RecordTrace) read(log *partitionLog) error {
	var page RecordPage
	if r.Offset >= log.StartOffset {
		log.budget = scanBudget
		var err error
		page, err = log.readOne(r.Offset, inBrief)
		if err != nil {
			return err
		}
	}
	switch {
	case len(page.Records) > 0:
		r.Presence, r.Record = Present, &page.Records[0]
		return log.resolveOutcomes(page.Records, markerBudget)
	case r.Offset < log.StartOffset:
		r.Presence = Trimmed
	default:
		r.Presence = Compacted
	}
	return nil
}

func (t *tracer) askHistory(query history.Query) (history.Report, error) {
	query.TopicID = t.metadata.topics[t.topic].TopicID
	report, err := t.source.History(t.ctx, query)
	for _, silent := range report.Silent {
		t.addProblem(silent.Node, fmt.Errorf("node %d %s, so the steps that it saw are missing", silent.Node, silent.Reason))
	}
	for _, answer := range report.Answers {
		if answer.Truncated {
			t.addProblem(answer.Node, errors.New("steps were left out, as there are too many; trace fewer records"))
		}
	}
	return report, err
}

// findDecisions gives, for each record, the end of its transaction as the coordinator saw it, or nil.
// A coordinator knows no offsets, so it is found by the producer and the time of the write.
func (t *tracer) findDecisions() ([]*history.Step, error) {
	decisions := make([]*history.Step, len(t.records))
	var query history.Query
	var askedFor []int
	for i, traced := range t.records {
		write := firstOfKind(t.histories[i].Steps, history.Written)
		if write == nil || write.ProducerID == history.NoProducer {
			continue
		}
		wanted := history.Transaction{Partition: traced.Partition, ProducerID: write.ProducerID, Epoch: -1, NotBefore: write.At}
		if record := traced.Record; record != nil {
			if record.Transaction == "" || record.Transaction == Open {
				continue
			}
			wanted.Outcome = decisionKinds[record.Transaction]
			if record.Batch.ProducerEpoch != nil {
				wanted.Epoch = int16(*record.Batch.ProducerEpoch)
			}
		}
		query.Transactions = append(query.Transactions, wanted)
		askedFor = append(askedFor, i)
	}
	if len(askedFor) == 0 {
		return decisions, nil
	}
	report, err := t.askHistory(query)
	if err != nil {
		return nil, err
	}
	for asked, i := range askedFor {
		decisions[i] = report.Decision(asked)
	}
	return decisions, nil
}

var gapTexts = map[history.GapCause]string{
	history.Interrupted: "it crashed, or ran with its audit off",
	history.Overloaded:  "events came faster than it could store them",
	history.Unwritable:  "it could not write to its disk",
	history.Unreadable:  "a file of its history is damaged or missing",
}

func (t *tracer) gapsIn(report history.Report) []Gap {
	gaps := []Gap{}
	for _, answer := range report.Answers {
		for _, gap := range answer.Gaps {
			concerns := func(past history.Record) bool {
				write := firstOfKind(past.Steps, history.Written)
				return write == nil || !gap.Until.Before(write.At)
			}
			if slices.ContainsFunc(t.histories, concerns) {
				gaps = append(gaps, Gap{Node: answer.Node, From: gap.From, Until: gap.Until, Cause: gap.Cause, Text: gapTexts[gap.Cause]})
			}
		}
	}
	return gaps
}
