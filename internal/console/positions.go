package console

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/coord/share/window"
)

const (
	// maxRanges is how much of a share partition's window is shown.
	maxRanges = 200
	// maxAskedGroups is how many groups are asked whether they read a partition.
	maxAskedGroups = 2000
	maxReaders     = 50
)

// GroupOffset is how far a group has got in a partition.
type GroupOffset struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Offset is the commit, or a share group's start offset.
	Offset        *int64 `json:"offset"`
	HighWatermark *int64 `json:"high_watermark"`
	Lag           *int64 `json:"lag"`
	// Owner is the first of OwnerCount members that have the partition. Only a share group gives it to several.
	Owner      *Owner       `json:"owner"`
	OwnerCount int          `json:"owner_count"`
	Window     *ShareWindow `json:"window,omitempty"`
}

// Owner names a member.
type Owner struct {
	MemberID string `json:"member_id"`
	ClientID string `json:"client_id"`
}

// ShareWindow is the state of a share group's records in flight.
type ShareWindow struct {
	StartOffset int64        `json:"start_offset"`
	EndOffset   int64        `json:"end_offset"`
	Ranges      []ShareRange `json:"ranges"`
	RangeCount  int          `json:"range_count"`
}

// ShareRange is consecutive offsets in one state.
type ShareRange struct {
	FirstOffset int64     `json:"first_offset"`
	LastOffset  int64     `json:"last_offset"`
	State       string    `json:"state"`
	Deliveries  int16     `json:"deliveries"`
	MemberID    string    `json:"member_id,omitempty"`
	LockedUntil time.Time `json:"locked_until,omitzero"`
}

// ReaderList is the groups that have an offset in one partition, by id.
type ReaderList struct {
	Readers []Reader `json:"readers"`
	// Truncated says that there may be more.
	Truncated bool      `json:"truncated"`
	Problems  []Problem `json:"problems"`
}

// Reader is a group's place in a partition.
type Reader struct {
	Group  string       `json:"group"`
	Type   string       `json:"type"`
	Offset int64        `json:"offset"`
	Lag    *int64       `json:"lag"`
	Window *ShareWindow `json:"window,omitempty"`
}

// Readers finds the groups that read a partition.
func (c *Console) Readers(ctx context.Context, topic string, partition int32) (ReaderList, error) {
	q := newInquiry(ctx, c.source)
	p := partitionID{topic, partition}
	md, _, err := q.topicMetadata(topic)
	if err == nil {
		_, err = md.leader(p)
	}
	if err != nil && !errors.Is(err, kerr.LeaderNotAvailable) {
		return ReaderList{}, err
	}
	all, err := q.listGroups(nil)
	if err != nil {
		return ReaderList{}, err
	}
	groups := pageOf(all, Page{Limit: maxAskedGroups})
	q.fetchOffsets(groups, &p)
	for _, g := range groups {
		q.addProblem(g.Coordinator, g.err)
	}
	groups = slices.DeleteFunc(groups, func(g *group) bool { return g.offsets[p] == nil })
	list := ReaderList{Readers: []Reader{}, Truncated: len(all) > maxAskedGroups || len(groups) > maxReaders}
	groups = pageOf(groups, Page{Limit: maxReaders})
	q.measureLag(groups)
	for _, g := range groups {
		q.addShareWindows(g, []partitionID{p})
		if at := g.offsets[p]; at != nil {
			list.Readers = append(list.Readers, Reader{Group: g.ID, Type: g.Type, Offset: *at.Offset, Lag: at.Lag, Window: at.Window})
		}
	}
	list.Problems = q.sortedProblems()
	return list, nil
}

func (g *group) offset(p partitionID) *GroupOffset {
	if g.offsets == nil {
		g.offsets = map[partitionID]*GroupOffset{}
	}
	if g.offsets[p] == nil {
		g.offsets[p] = &GroupOffset{Topic: p.topic, Partition: p.index}
	}
	return g.offsets[p]
}

// fetchOffsets adds the groups' offsets in one partition, or in all if only is nil.
func (q *inquiry) fetchOffsets(groups []*group, only *partitionID) {
	askCoordinators(q, groups, []string{classicType, consumerType}, func(ids []string) kmsg.Request {
		request := &kmsg.OffsetFetchRequest{Version: 9}
		for _, id := range ids {
			asked := kmsg.OffsetFetchRequestGroup{Group: id, MemberEpoch: -1}
			if only != nil {
				asked.Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: only.topic, Partitions: []int32{only.index}}}
			}
			request.Groups = append(request.Groups, asked)
		}
		return request
	}, takeCommits)
	askCoordinators(q, groups, []string{shareType}, func(ids []string) kmsg.Request {
		request := &kmsg.DescribeShareGroupOffsetsRequest{Version: 1}
		for _, id := range ids {
			asked := kmsg.DescribeShareGroupOffsetsRequestGroup{GroupID: id}
			if only != nil {
				asked.Topics = []kmsg.DescribeShareGroupOffsetsRequestGroupTopic{{Topic: only.topic, Partitions: []int32{only.index}}}
			}
			request.Groups = append(request.Groups, asked)
		}
		return request
	}, takeStartOffsets)
}

func takeCommits(response *kmsg.OffsetFetchResponse, accept acceptor) {
	for _, answer := range response.Groups {
		g := accept(answer.Group, answer.ErrorCode, nil)
		for _, topic := range answer.Topics {
			for _, row := range topic.Partitions {
				if g != nil && row.ErrorCode == 0 && row.Offset >= 0 {
					g.offset(partitionID{topic.Topic, row.Partition}).Offset = &row.Offset
				}
			}
		}
	}
}

func takeStartOffsets(response *kmsg.DescribeShareGroupOffsetsResponse, accept acceptor) {
	for _, answer := range response.Groups {
		g := accept(answer.GroupID, answer.ErrorCode, answer.ErrorMessage)
		for _, topic := range answer.Topics {
			for _, row := range topic.Partitions {
				if g != nil && row.ErrorCode == 0 && row.StartOffset >= 0 {
					offset := g.offset(partitionID{topic.Topic, row.Partition})
					offset.Offset, offset.Lag = &row.StartOffset, nullIfNegative(row.Lag)
				}
			}
		}
	}
}

// measureLag adds the high watermarks, and so the lag of each commit. A share group's
// lag comes from its coordinator, as it leaves out records finished ahead of the start.
func (q *inquiry) measureLag(groups []*group) {
	partitions := map[partitionID]bool{}
	topics := map[string]bool{}
	for _, g := range groups {
		for p := range g.offsets {
			partitions[p] = true
			topics[p.topic] = true
		}
	}
	md, err := q.metadataOf(slices.Collect(maps.Keys(topics))...)
	if err != nil {
		q.addProblem(ThisNode, err)
		return
	}
	led := q.byLeader(md, slices.SortedFunc(maps.Keys(partitions), comparePartitions))
	ends := q.listOffsets(led, latest, readUncommitted)
	for _, g := range groups {
		for p, offset := range g.offsets {
			offset.HighWatermark = ends.of(p)
			if g.Type != shareType && offset.Offset != nil && offset.HighWatermark != nil {
				offset.Lag = new(max(*offset.HighWatermark-*offset.Offset, 0))
			}
		}
	}
}

// lagByTopic is nil if any offset's lag is not known, as a partial sum would pass for progress.
func (g *group) lagByTopic() map[string]int64 {
	lags := map[string]int64{}
	for p, offset := range g.offsets {
		if offset.Lag != nil {
			lags[p.topic] += *offset.Lag
		} else if offset.Offset != nil {
			return nil
		}
	}
	return lags
}

// addShareWindows shows only partitions whose start offsets the user was given.
func (q *inquiry) addShareWindows(g *group, partitions []partitionID) {
	if g.Type != shareType {
		return
	}
	ctx, cancel := context.WithTimeout(q.ctx, askTimeout)
	defer cancel()
	views, err := q.source.ShareViews(ctx, g.ID)
	q.addProblem(ThisNode, err)
	for _, view := range views {
		p := partitionID{view.Topic, view.Index}
		if !slices.Contains(partitions, p) || g.offsets[p].Offset == nil {
			continue
		}
		shown := &ShareWindow{StartOffset: view.Start, EndOffset: view.End, Ranges: []ShareRange{}, RangeCount: len(view.Ranges)}
		for _, r := range pageOf(view.Ranges, Page{Limit: maxRanges}) {
			row := ShareRange{FirstOffset: r.First, LastOffset: r.Last, State: r.State.String(), Deliveries: r.Deliveries}
			if r.State == window.Acquired {
				row.MemberID, row.LockedUntil = r.Owner.Member, r.LockedUntil.UTC()
			}
			shown.Ranges = append(shown.Ranges, row)
		}
		g.offsets[p].Window = shown
	}
}
