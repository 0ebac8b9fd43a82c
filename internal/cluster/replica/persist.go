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
)

// ErrNoState is for a replica that has run on this disk, and of which the journal knows nothing.
var ErrNoState = errors.New("the journal has lost this node's votes")

// pendingSync is a record that may not be synced yet, with the responses that wait for it.
type pendingSync struct {
	position journal.Position
	// awaitsEntry, unless it is 0, is an entry that the journal has yet to be given. The position means nothing until then.
	awaitsEntry uint64
	// responses is nil for the record of a change of members.
	responses []*pb.Message
}

// journalRecord is what a group appends to the journal. Its entries replace any from their index on.
// With a snapshot, it says that the log is exactly that snapshot and those entries.
type journalRecord struct {
	id        ID
	hardState hardState
	snapshot  []byte // encoded; empty if it has none
	entries   []*pb.Entry
}

// appendRecord appends a journalRecord with the present hard state. The snapshot may be nil.
func (g *Group) appendRecord(s *snapshot, entries []*pb.Entry) error {
	var encodedSnapshot []byte
	if s != nil {
		encodedSnapshot = s.encode()
	}
	state := g.log.hardState
	head := appendNumbers([]byte{recordVersion}, uint64(g.id), state.term, state.vote, state.commit)
	head = kbin.AppendBytes(head, encodedSnapshot)
	position, err := g.node.env.Journal.Append(g.key.inJournal(), appendEntries(head, entries)...)
	if err != nil {
		return err
	}
	g.lastRecord = position
	return nil
}

func decodeRecord(in *kbin.Reader) (r journalRecord, err error) {
	version := in.Int8()
	if version != recordVersion {
		return r, fmt.Errorf("a record of version %d is from a newer Weir; run that version or a later one", version)
	}
	r.id = ID(readNumber(in))
	r.hardState = hardState{term: readNumber(in), vote: readNumber(in), commit: readNumber(in)}
	r.snapshot = in.Bytes()
	r.entries, err = readEntries(in)
	return r, err
}

// writeFullState appends all that the group would need at a start, given synced segments.
func (g *Group) writeFullState() error {
	if err := g.appendRecord(&g.log.applied, g.log.after(g.log.applied.index)); err != nil {
		return err
	}
	if g.journalBehind || g.staging.isDeferring() {
		g.journalBehind = false
		g.staging.deferred = nil
		// Some of these waited for records that were never appended, and this one covers them.
		for i := range g.awaitingSync {
			g.awaitingSync[i].position = g.lastRecord
			g.awaitingSync[i].awaitsEntry = 0
		}
	}
	return nil
}

// handleStorageAppend obeys Raft's MsgStorageAppend. A commit index that has moved alone can be
// learnt again, so it waits for the next record.
func (g *Group) handleStorageAppend(now time.Time, m *pb.Message) {
	rewritesLog := m.Snapshot != nil || len(m.Entries) > 0 && m.Entries[0].GetIndex() <= g.log.lastIndex()
	mustPersist := false
	if m.Term != nil {
		if m.GetTerm() != g.log.hardState.term || m.GetVote() != g.log.hardState.vote {
			mustPersist = true
		}
		g.log.hardState = hardState{term: m.GetTerm(), vote: m.GetVote(), commit: m.GetCommit()}
	}
	var installed *snapshot
	if m.Snapshot != nil {
		g.log.applied = snapshotOf(m.Snapshot)
		installed = &g.log.applied
		g.log.resetTo(installed.index, installed.term)
		mustPersist = true
	}
	g.log.append(m.Entries)
	entries := m.Entries
	if rewritesLog {
		g.unstageIfNeeded()
	} else {
		entries = g.stageLarge(now, entries)
	}
	if (mustPersist || len(entries) > 0) && !g.journalBehind {
		if err := g.appendRecord(installed, entries); err != nil {
			g.journalBehind = true
			g.reportDiskFault(err)
		}
	}
	if len(m.Responses) > 0 {
		pending := pendingSync{position: g.lastRecord, responses: m.Responses}
		if g.staging.isDeferring() {
			pending.awaitsEntry = g.log.lastIndex()
		}
		g.awaitingSync = append(g.awaitingSync, pending)
	}
}

// persistCommitIndex is for a change of members. A replica that forgot it in a crash would count
// the former ones, and might then find no majority from which to learn it again.
func (g *Group) persistCommitIndex() {
	if !g.journalBehind {
		err := g.appendRecord(nil, nil)
		g.journalBehind = err != nil
	}
	g.awaitingSync = append(g.awaitingSync, pendingSync{position: g.lastRecord})
	g.wake.Notify()
}

func (g *Group) areMembersDurable() bool {
	return !slices.ContainsFunc(g.awaitingSync, func(p pendingSync) bool { return p.responses == nil })
}

// sendSyncedResponses sends, in order, the responses whose records are synced. If the journal has
// refused a record, none is sent until the whole state has been written again.
func (g *Group) sendSyncedResponses(now time.Time) {
	if g.journalBehind {
		if now.Before(g.retryAt) || g.writeFullState() != nil {
			g.retryLater(now)
			return
		}
	}
	for len(g.awaitingSync) > 0 && g.awaitingSync[0].awaitsEntry == 0 {
		first := g.awaitingSync[0]
		synced, err := g.node.env.Journal.Await(first.position, &g.wake)
		if err != nil {
			g.reportDiskFault(err)
		}
		if !synced {
			return
		}
		g.awaitingSync = slices.Delete(g.awaitingSync, 0, 1)
		for _, m := range first.responses {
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

// reportDiskFault logs a fault once for the node, as all its groups meet the same one.
func (g *Group) reportDiskFault(err error) {
	text := err.Error()
	last := g.node.diskFault.Swap(&text)
	if last == nil || *last != text {
		g.node.env.Logger.Error("this node cannot store its replicas; others lead where they can, and it keeps trying", "error", err)
	}
}
