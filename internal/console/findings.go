package console

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/audit"
)

// scenarios names the bundled scenario that explains each cause.
var scenarios = map[audit.Cause]string{
	audit.ResetToLatest:        "offset-reset-data-loss",
	audit.FirstJoin:            "integration-test-race",
	audit.PartitionAdded:       "offset-reset-new-partition",
	audit.Retention:            "offset-reset-out-of-range",
	audit.OffsetsExpired:       "offsets-expired",
	audit.OffsetsDeleted:       "offsets-deleted",
	audit.CommitPastServed:     "seek-replay",
	audit.Seek:                 "seek-replay",
	audit.AbortedWithoutRewind: "txn-abort-without-rewind",
	audit.Takeover:             "auto-commit-crash",
	audit.Eviction:             "slow-consumer-evicted",
	audit.RefusedCommit:        "slow-consumer-evicted",
	audit.Refetch:              "seek-replay",
	audit.Handover:             "rebalance-eager",
	audit.Rewind:               "seek-replay",
	audit.AbortedTransaction:   "txn-read-process-write",
	audit.LockExpired:          "share-lock-timeout",
	audit.NoCommit:             "offset-reset-data-loss",
	audit.BackwardCommit:       "seek-replay",
	audit.ReadUncommitted:      "txn-read-uncommitted",
	audit.Rejected:             "share-accept-release-reject",
	audit.DeliveryLimit:        "share-poison-pill",
	audit.NoIdempotence:        "idempotent-retry",
	audit.NewProducerID:        "idempotent-restart",
}

// FindingList is an audit.Report with more to it.
type FindingList struct {
	Findings   []Finding         `json:"findings"`
	Total      int               `json:"total"`
	Covered    audit.Coverage    `json:"covered"`
	BlindSpots []audit.BlindSpot `json:"blind_spots"`
	Dropped    int64             `json:"dropped"`
	Problems   []Problem         `json:"problems"`
}

// Finding is a finding, and the name of the scenario that explains it.
type Finding struct {
	audit.Finding
	Scenario string `json:"scenario"`
}

// FindingQuery chooses findings. Its page counts back from the last.
type FindingQuery struct {
	Page
	audit.Filter
	Kind      audit.Kind
	Partition *int32
	// From and Before keep the findings that reach into those offsets.
	From, Before *int64
}

func (f FindingQuery) excludes(finding audit.Finding) bool {
	switch {
	case finding.TopicDeleted && (f.From != nil || f.Before != nil):
		return true // the offsets of a deleted topic say nothing of its successor's
	case f.Kind != "" && finding.Kind != f.Kind:
		return true
	case f.Partition != nil && finding.Partition != *f.Partition:
		return true
	case f.From != nil && max(finding.FirstOffset, finding.LastOffset) < *f.From:
		return true
	}
	return f.Before != nil && finding.FirstOffset >= *f.Before
}

// Findings returns those whose topic and group the user may describe, in the order of their discovery.
func (c *Console) Findings(ctx context.Context, query FindingQuery) (FindingList, error) {
	report, err := c.source.Audit(ctx, query.Filter)
	if err != nil {
		return FindingList{}, err
	}
	q := newInquiry(ctx, c.source)
	for _, spot := range report.BlindSpots {
		if spot.Cause == audit.NodeDown {
			q.addProblem(*spot.Node, fmt.Errorf("node %d is down, so findings in the partitions that it led may be missing", *spot.Node))
		}
	}
	report.Findings = slices.DeleteFunc(report.Findings, query.excludes)
	mayDescribe, err := q.describable(report.Names())
	if err != nil {
		return FindingList{}, err
	}
	report.Restrict(mayDescribe)

	findings := report.Findings
	list := FindingList{
		Findings: []Finding{}, Total: len(findings), Covered: report.Covered, BlindSpots: report.BlindSpots,
		Dropped: report.Dropped, Problems: q.sortedProblems(),
	}
	end := max(len(findings)-query.Skip, 0)
	for _, finding := range findings[max(end-query.Limit, 0):end] {
		finding.Members = nonNil(finding.Members)
		list.Findings = append(list.Findings, Finding{Finding: finding, Scenario: scenarios[finding.Cause]})
	}
	return list, nil
}

// Mark is a point from which the audit can report.
type Mark struct {
	Mark string `json:"mark"`
}

// Mark sets one. Any user may, as it changes nobody else's report.
func (c *Console) Mark(ctx context.Context) (Mark, error) {
	mark, err := c.source.MarkAudit(ctx)
	return Mark{audit.FormatMark(mark)}, err
}

// describable learns what the user may describe from two requests that check that before
// they check that the thing exists, as a finding outlives its topic and its group.
// The function that it returns allows an empty name.
func (q *inquiry) describable(groups, topics []string) (func(group, topic string) bool, error) {
	md, err := q.metadataOf(topics...)
	if err != nil {
		return nil, err
	}
	coordinators, err := q.findCoordinators(groups)
	if err != nil {
		return nil, err
	}
	return func(group, topic string) bool {
		described := md.topics[topic]
		if topic != "" && (described == nil || Forbidden(kerr.ErrorForCode(described.ErrorCode))) {
			return false
		}
		coordinator, answered := coordinators[group]
		return group == "" || answered && !Forbidden(kerr.ErrorForCode(coordinator.ErrorCode))
	}, nil
}
