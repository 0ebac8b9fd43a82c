package share

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/coord/share/window"
	"github.com/weirmq/weir/internal/storage/partition"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// demand is what is left of a fetch's limits.
type demand struct {
	window.Request
	settings
	client   event.Client
	session  *session
	maxBytes int64
	// atLeastOne takes the first batch even if it is larger than maxBytes.
	atLeastOne bool
}

// grant is what one partition gives a fetch.
type grant struct {
	ranges []event.ShareRange
	// records is the whole batches that hold those ranges. It must be released.
	records sys.Region
}

// acquire locks records for a member. If it gets none, again says whether it moved
// past some that were aborted or deleted, so that another try may.
func (q *queue) acquire(now time.Time, d *demand) (g grant, again bool, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	// A session releases its records under this lock, after it is marked as ended.
	if err := q.refusal(); err != nil || d.session.ended.Load() {
		return g, false, err
	}
	defer q.tend()
	q.catchUp(now, d.Rules)
	q.noteChanges(now)
	plan, ok := q.window.Plan(d.Request, d.Rules)
	if !ok {
		return g, false, nil
	}
	fetched, err := q.read(plan, d)
	if errors.Is(err, kerr.OffsetOutOfRange) {
		return g, q.log.Bounds().Start > plan.From, nil
	}
	batches, regions, listErr := listBatches(fetched)
	err = errors.Join(err, listErr)
	if err != nil || len(batches) == 0 {
		fetched.Release()
		return g, false, err
	}

	g.ranges = q.window.Acquire(now, plan, batches)
	q.noteChanges(now)
	if len(g.ranges) == 0 {
		fetched.Release()
		return g, true, nil
	}
	reaching := func(offset int64) int {
		return slices.IndexFunc(batches, func(b window.Batch) bool { return b.Last >= offset })
	}
	first, last := regions[reaching(g.ranges[0].FirstOffset)], regions[reaching(g.ranges[len(g.ranges)-1].LastOffset)]
	g.records = sys.Region{Source: fetched.Source, Position: first.Position, Length: last.Position + last.Length - first.Position}
	if observer := q.service.env.Observer; observer != nil {
		observer(now, event.ShareAcquired{
			Client: d.client, SharePartition: q.name, MemberID: d.Owner.Member, Ranges: g.ranges, LockedUntil: now.Add(d.LockDuration),
		})
	}
	return g, false, nil
}

// read finds the batches that a plan may take from, and no more: the log verifies all
// that it returns of an earlier run's data, and MaxBytes is commonly 50 MB.
func (q *queue) read(plan window.Plan, d *demand) (partition.Fetched, error) {
	visible := q.log.Bounds().Visible(d.readCommitted)
	if plan.From >= visible {
		return partition.Fetched{}, nil
	}
	request := partition.ReadRequest{Offset: plan.From, MaxBytes: d.maxBytes, AtLeastOne: d.atLeastOne, ReadCommitted: d.readCommitted}
	if plan.Through < visible-1 {
		// Damage this far on must not hold up the batches before it.
		if edge, err := q.log.Read(partition.ReadRequest{Offset: plan.Through, AtLeastOne: true}); err == nil {
			request.Before = edge.NextOffset
			edge.Release()
		}
	}
	return q.log.Read(request)
}

// listBatches reads the headers of the batches, and says where each one lies.
func listBatches(fetched partition.Fetched) (batches []window.Batch, regions []sys.Region, err error) {
	aborted := seglog.NewAbortedSet(fetched.Aborted)
	err = fetched.Headers(func(header batch.Batch, region sys.Region) bool {
		// As in Kafka, a marker is delivered, for the member to acknowledge as a gap.
		skip := header.Transactional() && !header.Control() && aborted.Find(header.ProducerID(), header.BaseOffset()) != nil
		batches = append(batches, window.Batch{First: header.BaseOffset(), Last: header.LastOffset(), Aborted: skip})
		regions = append(regions, region)
		return true
	})
	if err != nil {
		err = errcode.New(kerr.KafkaStorageError, "%w", err)
	}
	return batches, regions, err
}

// readyBytes estimates, up to enough, how much an acquisition would have to read from.
func (q *queue) readyBytes(d *demand, enough int64) int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.refusal() != nil {
		return enough // for the fetch to hear why
	}
	plan, ok := q.window.Plan(d.Request, d.Rules)
	if !ok || plan.From >= q.log.Bounds().Visible(d.readCommitted) {
		return 0
	}
	fetched, err := q.log.Read(partition.ReadRequest{Offset: plan.From, MaxBytes: enough, AtLeastOne: true, ReadCommitted: d.readCommitted})
	defer fetched.Release()
	if err != nil || fetched.NextOffset < fetched.Bounds.Visible(d.readCommitted) {
		return enough // waiting would add nothing
	}
	return fetched.Length
}

// await has s notified when a fetch might get records: after a write, a release, a
// lapsed lock or a move of the start offset. A fetch that may pass over records because
// it wants more bytes stays out of the line, where it would hold up the others.
func (q *queue) await(s *sched.Signal, inLine bool) (stop func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !inLine {
		q.watchers.Add(s)
		q.log.Watch(s)
		return func() {
			q.mu.Lock()
			defer q.mu.Unlock()
			q.watchers.Remove(s)
			q.log.Unwatch(s)
		}
	}
	q.line = append(q.line, s)
	if len(q.line) == 1 {
		q.log.Watch(s)
	}
	return func() { q.leaveLine(s) }
}

func (q *queue) leaveLine(s *sched.Signal) {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.line, s)
	q.line = slices.Delete(q.line, i, i+1)
	if i > 0 {
		return
	}
	q.log.Unwatch(s)
	if len(q.line) > 0 {
		q.log.Watch(q.line[0])
		q.line[0].Notify()
	}
}

func (q *queue) wakeWaiters() {
	q.watchers.Notify()
	if len(q.line) > 0 {
		q.line[0].Notify()
	}
}
