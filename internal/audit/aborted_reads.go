package audit

import (
	"fmt"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
)

// markerPatience is how long a proxy's report waits for a transaction's markers. Kafka answers EndTxn before it has written them.
const markerPatience, markerRetry = time.Second, 100 * time.Millisecond

// RemoteLogs are Logs in another cluster, whose bounds are only the last that were heard of.
type RemoteLogs interface {
	Logs
	// Measure brings the bounds of some topics up to date, as far as it can.
	Measure(t *sched.Task, topics []string) (ends map[string][]int64, err error)
}

// uncommittedRead is records served under read_uncommitted whose fate has not been checked.
// Most clients read in that way and few meet an aborted record, so it is kept cheap until one does.
type uncommittedRead struct {
	// Outside the audit's lock, only the stream's client and its episode may be looked at.
	stream  *stream
	log     logKey
	offsets Span
	at      time.Time
	// mayHoldTransactions is all that is known of the records once their topic has been deleted.
	mayHoldTransactions bool
	// owner is nil if the reader's group is not known.
	owner *formerOwner
}

// logKey tells a partition from that of an earlier topic of the same name.
type logKey struct {
	event.Partition
	topicID string
}

func (m *model) noteUncommittedRead(s *stream) {
	if s.uncommitted.Empty() {
		return
	}
	read := uncommittedRead{stream: s, log: logKey{Partition: s.peers.log.name}, offsets: s.uncommitted, at: s.servedAt, mayHoldTransactions: s.mayHoldTransactions}
	if last := len(m.yield.reads) - 1; last >= 0 && m.yield.reads[last].log.Topic == read.log.Topic && m.yield.reads[last].log.topicID != goneTopicID {
		read.log.topicID = m.yield.reads[last].log.topicID
	} else {
		read.log.topicID = m.topicID(read.log.Topic)
	}
	if len(s.formerOwners) == 1 && s.formerOwners[0].isSure {
		read.owner = s.formerOwners[0]
	}
	s.uncommitted = Span{}
	s.mayHoldTransactions = false
	m.yield.reads = append(m.yield.reads, read)
}

func (read uncommittedRead) suspicion() suspicion {
	group := ""
	reader := memberOf(Reader, event.GroupMember{Client: read.stream.client}, read.at)
	if read.owner != nil {
		group = read.owner.group
		reader = read.owner.member
	}
	s := suspicionIn(read.log, AbortedRead, ReadUncommitted, group, read.offsets, read.at, reader)
	s.episode = &read.stream.abortedRead
	return s
}

// checkUncommittedReads keeps those that reach into an open transaction for a later flush.
func (a *Audit) checkUncommittedReads(t *sched.Task, reads []uncommittedRead) {
	mayHaveTransactions := map[logKey]bool{} // spares asking a log once for each of its readers
	for _, read := range a.joinOpenReads(reads) {
		if may, isKnown := mayHaveTransactions[read.log]; isKnown && !may && !read.mayHoldTransactions {
			continue
		}
		log := a.logAt(read.log)
		if log == nil && read.mayHoldTransactions && a.env.Logs.TopicID(read.log.Topic) != read.log.topicID {
			a.record(read.suspicion().asBlindSpot(deletedUnchecked), read.offsets)
			continue
		}
		mayHaveTransactions[read.log] = log != nil && !log.IsDense()
		if mayHaveTransactions[read.log] {
			a.checkUncommittedRead(t, log, read)
		}
	}
}

// settleOpenReads asks another cluster whether the transactions have ended that reads wait for, and checks those reads.
func (a *Audit) settleOpenReads(t *sched.Task) error {
	remote, isRemote := a.env.Logs.(RemoteLogs)
	if !isRemote {
		return nil
	}
	if err := a.flushing.Acquire(t, 1); err != nil {
		return err
	}
	defer a.flushing.Release(1)
	giveUpAt := t.Now().Add(markerPatience)
	for len(a.openReads) > 0 {
		var topics []string
		for _, read := range a.openReads {
			topics = append(topics, read.log.Topic)
		}
		slices.Sort(topics)
		_, _ = remote.Measure(t, slices.Compact(topics)) // a read that stays open is a blind spot
		a.checkUncommittedReads(t, nil)
		if len(a.openReads) == 0 || t.Now().After(giveUpAt) || t.Sleep(markerRetry) != nil {
			break
		}
	}
	return a.store(t)
}

// blindSpotsOfOpenReads is for a proxy, which cannot tell an open transaction from an aborted one whose marker it has not heard of.
// It needs the flushing semaphore.
func (a *Audit) blindSpotsOfOpenReads(filter Filter) (spots []BlindSpot) {
	if _, isRemote := a.env.Logs.(RemoteLogs); !isRemote {
		return nil
	}
	for _, read := range a.openReads {
		f := read.suspicion().Finding
		if log := a.logAt(read.log); !filter.matches(f.Group, f.Topic) || log != nil && !log.MayHoldAborted(read.offsets) {
			continue
		}
		spots = append(spots, BlindSpot{
			Cause: Interrupted, Kinds: []Kind{AbortedRead}, Group: f.Group, Topic: f.Topic,
			Offsets: &BlindOffsets{f.Partition, read.offsets.From, read.offsets.To - 1},
			Explanation: fmt.Sprintf("Offsets %d to %d of %s-%d were served under read_uncommitted, and the cluster has not shown that their transactions have ended.",
				read.offsets.From, read.offsets.To-1, f.Topic, f.Partition),
			Fix: "Run the gate once the transactions have ended, or set isolation.level=read_committed.",
		})
	}
	return spots
}

// joinOpenReads takes the reads that earlier flushes kept, and adds later ones.
func (a *Audit) joinOpenReads(reads []uncommittedRead) []uncommittedRead {
	all := a.openReads
	if len(all) == 0 {
		return reads
	}
	a.openReads = nil
	placeOf := map[*stream]int{}
	for i, read := range all {
		placeOf[read.stream] = i
	}
	for _, read := range reads {
		if i, ok := placeOf[read.stream]; ok {
			all[i].offsets.To = read.offsets.To
			all[i].mayHoldTransactions = all[i].mayHoldTransactions || read.mayHoldTransactions
		} else {
			all = append(all, read)
		}
	}
	return all
}

func (a *Audit) checkUncommittedRead(t *sched.Task, log Log, read uncommittedRead) {
	bounds := log.Bounds()
	decided := read.offsets.Within(Span{bounds.Start, bounds.Stable})
	if !decided.Empty() && log.MayHoldAborted(decided) {
		found := log.Survey(t, decided)
		a.record(read.suspicion(), found.Aborted...)
		a.record(read.suspicion().asBlindSpot(unreadable), found.Unsure...)
	}
	read.offsets.From = max(read.offsets.From, bounds.Stable)
	switch {
	case read.offsets.Empty():
	case len(a.openReads) < maxSuspicions:
		a.openReads = append(a.openReads, read)
	default:
		a.ledger.dropped.note(findingClass{kind: AbortedRead}, a.mark, 0)
	}
}
