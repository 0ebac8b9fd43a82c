package replica

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/internal/storage/journal"
)

const (
	recordVersion = 0
	// diskRetryDelay is how soon a write is tried again that the disk has refused.
	diskRetryDelay = 100 * time.Millisecond
	// stallTimeouts is how many of the network's timeouts a sync may take before its node should not lead.
	stallTimeouts = 10
)

// ErrNoState is for a replica that has run on this disk, and of which the journal knows nothing.
var ErrNoState = errors.New("the journal has lost this node's votes")

// promise is what Raft will say once a record is synced.
type promise struct {
	position journal.Position
	madeAt   time.Time
	// responses is nil for the record of a change of members.
	responses []*pb.Message
}

// record appends the group's votes, and entries that replace any from their index on.
// With a base, it says that the log is exactly that base and those entries.
func (g *Group) record(at *base, entries []*pb.Entry) error {
	head := appendNumbers([]byte{recordVersion}, uint64(g.id), g.log.votes.term, g.log.votes.vote, g.log.votes.commit)
	var encoded []byte
	if at != nil {
		encoded = at.encode()
	}
	position, err := g.node.env.Journal.Append(g.key.inJournal(), withEntries(kbin.AppendBytes(head, encoded), entries)...)
	if err == nil {
		g.recorded = position
	}
	return err
}

// storedRecord is what record appended.
type storedRecord struct {
	id      ID
	votes   votes
	base    []byte
	entries []*pb.Entry
}

func decodeRecord(in *kbin.Reader) (r storedRecord, err error) {
	if version := in.Int8(); version != recordVersion {
		return r, fmt.Errorf("a record of version %d is from a newer Weir; run that version or a later one", version)
	}
	r.id, r.votes, r.base = ID(readNumber(in)), votes{readNumber(in), readNumber(in), readNumber(in)}, in.Bytes()
	r.entries, err = readEntries(in)
	return r, err
}

// restate appends all that the group would need at a start, given synced segments.
func (g *Group) restate() error {
	err := g.record(&g.log.applied, g.log.after(g.log.applied.index))
	if err == nil && g.unrecorded {
		g.unrecorded = false
		for i := range g.promises {
			g.promises[i].position = g.recorded
		}
	}
	return err
}

// store obeys Raft's MsgStorageAppend. A commit index that has moved alone can be learnt
// again, so it waits for the next record.
func (g *Group) store(now time.Time, m *pb.Message) {
	changed := len(m.Entries) > 0
	if m.Term != nil {
		changed = changed || m.GetTerm() != g.log.votes.term || m.GetVote() != g.log.votes.vote
		g.log.votes = votes{m.GetTerm(), m.GetVote(), m.GetCommit()}
	}
	var at *base
	if m.Snapshot != nil {
		g.log.applied, at, changed = baseOf(m.Snapshot), &g.log.applied, true
		g.log.restartAt(at.index, at.term)
	}
	g.log.append(m.Entries)
	if changed && !g.unrecorded {
		if err := g.record(at, m.Entries); err != nil {
			g.unrecorded = true
			g.reportDiskFault(err)
		}
	}
	if len(m.Responses) > 0 {
		g.promises = append(g.promises, promise{g.recorded, now, m.Responses})
	}
}

// recordCommit is for a change of members. A replica that forgot it in a crash would count
// the former ones, and might then find no majority from which to learn it again.
func (g *Group) recordCommit(now time.Time) {
	g.unrecorded = g.unrecorded || g.record(nil, nil) != nil
	g.promises = append(g.promises, promise{position: g.recorded, madeAt: now})
	g.wake.Notify()
}

func (g *Group) areMembersDurable() bool {
	return !slices.ContainsFunc(g.promises, func(p promise) bool { return p.responses == nil })
}

// keepPromises sends what waited for a sync. Once the journal has refused a record,
// the whole state is written again.
func (g *Group) keepPromises(now time.Time) {
	if g.unrecorded && (now.Before(g.retryAt) || g.restate() != nil) {
		g.retryLater(now)
		return
	}
	for len(g.promises) > 0 {
		synced, err := g.node.env.Journal.Await(g.promises[0].position, &g.wake)
		if err != nil {
			g.reportDiskFault(err)
		}
		overdueAt := g.promises[0].madeAt.Add(stallTimeouts * g.node.env.Timeout)
		if g.isStalled = !synced && !now.Before(overdueAt); !synced {
			if !g.isStalled {
				g.wakeBy(overdueAt)
			}
			return
		}
		responses := g.promises[0].responses
		g.promises = slices.Delete(g.promises, 0, 1)
		for _, m := range responses {
			g.route(now, m)
		}
	}
}

func (g *Group) retryLater(now time.Time) {
	if !now.Before(g.retryAt) {
		g.retryAt = now.Add(diskRetryDelay)
	}
	g.wakeBy(g.retryAt)
}

func (g *Group) reportDiskFault(err error) {
	text := err.Error()
	if last := g.node.diskFault.Swap(&text); last == nil || *last != text {
		g.node.env.Logger.Error("this node cannot store its replicas; others lead where they can, and it keeps trying", "error", err)
	}
}
