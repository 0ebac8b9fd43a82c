package verify

import (
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// maxDeliveries is how many of a record's deliveries are kept: the first ones, and the latest.
const maxDeliveries = 16

// ledger is the part of a watch that follows records.
type ledger struct {
	topic          string
	partitionCount int
	partitions     map[event.Partition]*partitionState

	// written is the entries whose offsets are known, and writing those of the batch on its way.
	written, writing entryList
	// inputCount counts the entries that are written, or about to be.
	inputCount int

	// pending has, by producer id, the incarnation whose open transaction holds offsets.
	pending     map[int64]*incarnation
	committedAt time.Time
	// unsequenced is set once the application has written without idempotence.
	unsequenced bool
}

type partitionState struct {
	// committed is -1 if there is no commit.
	committed, end int64
	// assigned is set once a member of the application has owned it.
	assigned     bool
	shareStarted bool
	// The rest is kept only for the input.
	histories map[int64]*offsetHistory
	resets    []reset
}

// occurrence is when something was done, and by or for which incarnation.
type occurrence struct {
	at time.Time
	by *incarnation
}

// reset is a reader's start at an offset above 0 with no commit to go by.
type reset struct {
	occurrence
	offset int64
}

// offsetHistory is what happened to one offset of the input.
type offsetHistory struct {
	deliveries []occurrence
	// finish is the first commit past it, or its acknowledgement or archiving in a share group. It is nil until then.
	finish *occurrence
	// archived is why a share group gave up on it.
	archived event.ShareCause
	// holder has its lock in a share group, through the member holderID.
	holder   *incarnation
	holderID string
}

func newLedger(topic string, partitions int) ledger {
	return ledger{topic: topic, partitionCount: partitions, partitions: map[event.Partition]*partitionState{}, pending: map[int64]*incarnation{}}
}

func (l *ledger) partition(name event.Partition) *partitionState {
	if l.partitions[name] == nil {
		l.partitions[name] = &partitionState{committed: -1, histories: map[int64]*offsetHistory{}}
	}
	return l.partitions[name]
}

func (l *ledger) inputPartition(index int32) *partitionState {
	return l.partition(event.Partition{Topic: l.topic, Index: index})
}

func (p *partitionState) historyAt(offset int64) *offsetHistory {
	if p.histories[offset] == nil {
		p.histories[offset] = new(offsetHistory)
	}
	return p.histories[offset]
}

func (l *ledger) historyOf(e *entry) *offsetHistory {
	return l.inputPartition(e.partition).historyAt(e.offset)
}

func (history *offsetHistory) deliver(d occurrence) {
	history.deliveries = append(history.deliveries[:min(len(history.deliveries), maxDeliveries-1)], d)
}

func (w *watch) observeLog(at time.Time, e event.Event) {
	switch e := e.(type) {
	case event.Written:
		w.wrote(at, e)
	case event.OffsetFetched:
		inc := w.ownerOf(e.Client)
		if inc != nil && e.Topic == w.topic && !e.All && e.Offset < 0 {
			inc.resetting[e.Index] = true
		}
	case event.Fetching:
		inc := w.ownerOf(e.Client)
		if inc != nil && e.Topic == w.topic {
			w.positioned(occurrence{at, inc}, e)
		}
	case event.Served:
		inc := w.ownerOf(e.Client)
		if inc == nil {
			return
		}
		p := w.partition(e.Partition)
		p.end = max(p.end, e.LastOffset+1)
		w.remember(at, inc, e)
		for offset := e.FetchOffset; e.Topic == w.topic && offset <= e.LastOffset; offset++ {
			p.historyAt(offset).deliver(occurrence{at, inc})
			inc.served++
		}
	}
}

func (w *watch) wrote(at time.Time, e event.Written) {
	p := w.partition(e.Partition)
	p.end = max(p.end, e.LastOffset+1)
	inc := w.ownerOf(e.Client)
	switch {
	case inc != nil && inc.served > 0: // what it writes as it starts is no part of its work
		w.produces = true
		w.unsequenced = w.unsequenced || e.ProducerID < 0
		w.activeAt = time.Now()
	case e.Connection == 0 && e.Topic == w.topic && len(w.writing) > 0:
		for i, written := range w.writing {
			written.offset = e.FirstOffset + int64(i)
		}
		w.written = append(w.written, w.writing...)
		w.remember(at, nil, w.writing)
		w.writing = nil
	}
}

func (w *watch) positioned(d occurrence, e event.Fetching) {
	if d.by.resetting[e.Index] && e.Offset > 0 {
		p := w.partition(e.Partition)
		p.resets = append(p.resets, reset{d, e.Offset})
		w.remember(d.at, d.by, e)
	}
	delete(d.by.resetting, e.Index)
	d.by.positions[e.Index] = e.Offset
}

func (w *watch) observeCommits(at time.Time, e event.Event) {
	switch e := e.(type) {
	case event.Committed:
		inc := w.ownerOf(e.Client)
		if w.group == "" && inc != nil && e.Topic == w.topic {
			w.group = e.Group
		}
		if e.ProducerID >= 0 {
			w.pending[e.ProducerID] = inc
			return
		}
		if w.commit(occurrence{at, inc}, e.Group, e.Partition, e.Offset) {
			w.commitsOutsideTransactions = true
		}
	case event.CommitDecided:
		if !e.Aborted && !e.Superseded {
			w.commit(occurrence{at, w.pending[e.ProducerID]}, e.Group, e.Partition, e.Offset)
		}
	case event.TransactionDecided:
		inc := w.transactors[e.TransactionalID]
		if inc == nil {
			return
		}
		w.transacts = true
		if !e.Commit {
			inc.abortedAt = append(inc.abortedAt, at)
			w.remember(at, inc, e)
		}
	}
}

// commit reports whether the application has thereby finished records of the input.
func (w *watch) commit(d occurrence, group string, name event.Partition, offset int64) (progress bool) {
	p := w.partition(name)
	if name.Topic == w.topic && group != w.group || offset == p.committed {
		return false
	}
	from := max(p.committed, 0)
	p.committed = offset
	w.remember(d.at, d.by, commitStep{name, offset})
	if name.Topic != w.topic || d.by == nil {
		return false
	}
	for passed := from; passed < min(offset, p.end); passed++ {
		history := p.historyAt(passed)
		if history.finish == nil {
			history.finish = &d
		}
		progress = true
	}
	if progress {
		w.commits = true
		w.committedAt = d.at
	}
	return progress
}

func (w *watch) observeShares(at time.Time, e event.Event) {
	follows := func(p event.SharePartition) bool { return p.Group == w.group && p.Topic == w.topic }
	switch e := e.(type) {
	case event.ShareStarted:
		if follows(e.SharePartition) {
			w.startShare(at, e.Partition, e.Offset)
		}
	case event.ShareReset: // which may come before the group is known
		if e.Topic == w.topic && (w.group == "" || w.group == e.Group) {
			w.startShare(at, e.Partition, e.Offset)
		}
	case event.ShareAcquired:
		inc := w.ownerOf(e.Client)
		if inc == nil || !follows(e.SharePartition) {
			return
		}
		w.remember(at, inc, e)
		for _, acquired := range e.Ranges {
			for offset := acquired.FirstOffset; offset <= acquired.LastOffset; offset++ {
				history := w.partition(e.Partition).historyAt(offset)
				history.deliver(occurrence{at, inc})
				history.holder = inc
				history.holderID = e.MemberID
				inc.served++
			}
		}
	case event.ShareChanged:
		if follows(e.SharePartition) && e.Cause != event.ShareRenewed {
			w.shareChanged(at, e)
		}
	}
}

func (w *watch) startShare(at time.Time, name event.Partition, offset int64) {
	p := w.partition(name)
	p.shareStarted = true
	if offset > 0 {
		p.resets = append(p.resets, reset{occurrence{at: at}, offset})
	}
}

func (w *watch) shareChanged(at time.Time, e event.ShareChanged) {
	p := w.partition(e.Partition)
	w.remember(at, p.historyAt(e.FirstOffset).holder, e)
	for offset := e.FirstOffset; offset <= e.LastOffset; offset++ {
		history := p.historyAt(offset)
		if e.State != "available" && history.finish == nil {
			history.finish = &occurrence{at, history.holder}
			if e.Cause != event.ShareAccepted {
				history.archived = e.Cause
			}
		}
		history.holder = nil
	}
	if e.Cause == event.ShareAccepted || e.Cause == event.ShareRejected {
		w.commits = true
		w.committedAt = at
	}
}

// finished reports whether the group has committed or acknowledged an entry.
func (w *watch) finished(e *entry) bool {
	if w.shares() {
		return w.historyOf(e).finish != nil
	}
	return w.inputPartition(e.partition).committed > e.offset
}

// passed reports whether the group will not be served an entry again: it is finished, or
// the readers are beyond it and none of them has it.
func (w *watch) passed(e *entry) bool {
	if w.finished(e) {
		return true
	}
	if w.shares() {
		return w.resetPast(e) != nil
	}
	beyond := false
	for _, inc := range w.present() {
		if w.historyOf(e).servedTo(inc) {
			return false
		}
		beyond = beyond || inc.positions[e.partition] > e.offset
	}
	return beyond
}

// resetPast returns the reset that jumped over an entry, or nil.
func (w *watch) resetPast(e *entry) *reset {
	history := w.historyOf(e)
	for _, r := range w.inputPartition(e.partition).resets {
		servedSince := slices.ContainsFunc(history.deliveries, func(d occurrence) bool { return d.at.After(r.at) })
		finishedBefore := history.finish != nil && history.finish.at.Before(r.at)
		if r.offset > e.offset && !servedSince && !finishedBefore {
			return &r
		}
	}
	return nil
}

// caughtUp reports whether the group has passed all that was written.
func (w *watch) caughtUp() bool { return len(w.written.where(w.passed)) == w.inputCount }

// relaying reports whether the application has yet to finish records in another topic that it
// reads, such as one for retries or for repartitioning.
func (w *watch) relaying() bool {
	for name, p := range w.partitions {
		if name.Topic != w.topic && p.assigned && !w.shares() && p.end > max(p.committed, 0) {
			return true
		}
	}
	return false
}
