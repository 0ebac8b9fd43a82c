package audit_test

import (
	"slices"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/client"
)

// pipeline is a member whose transactions abort before they have sent any offsets, as franz-go's do.
type pipeline struct {
	*reader
	producer *client.Producer
}

var results = event.Partition{Topic: "results"}

func (s *stage) startPipeline() pipeline {
	s.ok(s.admin.CreateTopic(s.task, results.Topic, 1, nil))
	p := pipeline{s.start("a", "g", earliest), s.producer("transactional.id=tx")}
	s.ok(p.producer.InitTransactions(s.task))
	return p
}

func (p pipeline) begin() {
	p.stage.ok(p.producer.BeginTransaction())
	p.stage.send(p.producer, results, 1)
}

func (p pipeline) abort() { p.stage.ok(p.producer.AbortTransaction(p.stage.task)) }

func (p pipeline) commitThrough(offsets ...client.Offset) {
	s := p.stage
	p.begin()
	s.ok(p.producer.SendOffsetsToTransaction(s.task, p.GroupMetadata(), offsets...))
	s.ok(p.producer.CommitTransaction(s.task))
	s.wait(time.Second)
}

func TestEachRewindExcusesOneAbortEvenIfItComesFirst(t *testing.T) {
	const refetch = "g redelivered refetch 0-1 expected"
	for aborts, want := range map[int][]string{1: {refetch}, 2: {refetch, "g skipped aborted-without-rewind 0-1 inferred"}} {
		playBoth(t, nil, func(s *stage) {
			s.write(2)
			p := s.startPipeline()
			p.begin()
			p.seek(0)
			p.abort()
			for range aborts - 1 {
				p.begin()
				p.abort()
			}
			p.commitThrough(client.Offset{Partition: orders, Offset: 2})
			s.want(want...)
		})
	}
}

// franz-go aborts after a rebalance, by when it has fetched from the commits into its buffer.
func TestTheAbortThatARebalanceCausesSkipsNothing(t *testing.T) {
	playBoth(t, nil, func(s *stage) {
		added := event.Partition{Topic: "returns"}
		s.ok(s.admin.CreateTopic(s.task, added.Topic, 1, nil))
		s.writeTo(added, 2)
		s.write(2)
		p := s.startPipeline()
		p.begin()
		p.do(func(*sched.Task) error { return p.Subscribe(nil, orders.Topic, added.Topic) })
		s.wait(8 * time.Second)
		p.seek(0)
		p.abort()
		p.commitThrough(client.Offset{Partition: orders, Offset: 2}, client.Offset{Partition: added, Offset: 2})
		s.wantOnlyExpected()
	})
}

func TestAnAbortNeedsNoRewindInAPartitionThatWasOnlyPrefetched(t *testing.T) {
	playBoth(t, nil, func(s *stage) {
		prefetched := event.Partition{Topic: orders.Topic, Index: 1}
		s.ok(s.admin.GrowTopic(s.task, orders.Topic, 2))
		s.writeTo(prefetched, 2)
		s.write(2)
		p := s.startPipeline()
		p.begin()
		p.abort()
		p.seek(0)
		p.commitThrough(client.Offset{Partition: orders, Offset: 2}, client.Offset{Partition: prefetched, Offset: 2})
		s.want("g redelivered aborted-transaction 0-1 expected")
	})
}

func TestAnAbortAfterACommitIsNotFromBeforeTheAssignment(t *testing.T) {
	playBoth(t, nil, func(s *stage) {
		quiet := event.Partition{Topic: "returns"}
		s.ok(s.admin.CreateTopic(s.task, quiet.Topic, 1, nil))
		s.write(2)
		p := s.startPipeline()
		p.do(func(*sched.Task) error { return p.Subscribe(nil, orders.Topic, quiet.Topic) })
		s.wait(8 * time.Second)
		p.commitThrough(client.Offset{Partition: orders, Offset: 2})
		s.writeTo(quiet, 2)
		s.wait(time.Second)
		p.begin()
		p.abort()
		p.commitThrough(client.Offset{Partition: quiet, Offset: 2})
		if !slices.ContainsFunc(s.report().Findings, func(f audit.Finding) bool { return f.Cause == audit.AbortedWithoutRewind && f.Topic == quiet.Topic }) {
			s.Errorf("the audit found %+v", s.report().Findings)
		}
	})
}

func (p *process) aborts(by event.Decider) { p.emit(event.TransactionDecided{By: by}) }

func (p *process) commitsInTransaction(offset int64) {
	p.emit(event.Committed{GroupMember: p.member, Partition: orders, Offset: offset, Previous: p.commit})
	p.emit(event.CommitDecided{Group: p.member.Group, Partition: orders, Offset: offset, Previous: p.commit})
	p.commit = offset
}

func TestWhichAbortsMayBeFromBeforeAnAssignment(t *testing.T) {
	const skipped = "skipped aborted-without-rewind 2-3 inferred"
	elsewhere := event.Partition{Topic: "returns"}
	// readsElsewhere has a process read another topic under a member id.
	readsElsewhere := func(p *process, memberID string) {
		p.member.MemberID = memberID
		p.emit(event.Assigned{GroupMember: p.member, Partitions: []event.Partition{elsewhere}})
		p.emit(event.OffsetFetched{GroupMember: p.member, Partition: elsewhere})
		p.emit(event.Fetching{Client: p.fetcher, Partition: elsewhere})
	}
	takesOver := func(p *process) {
		p.join("b").fetch(2, 4)
		p.wait(time.Second)
	}
	for name, test := range map[string]struct {
		story func(*process)
		want  []string
	}{
		"its first transaction": {func(b *process) {
			takesOver(b)
			b.aborts(event.DecidedByProducer)
		}, []string{skipped}},
		"its predecessor's": {func(b *process) {
			takesOver(b)
			b.aborts(event.DecidedBySuccessor)
		}, nil},
		"the first after a rebalance": {func(b *process) {
			readsElsewhere(b, "b")
			takesOver(b)
			b.aborts(event.DecidedByProducer)
		}, nil},
		"the first after an eviction": {func(b *process) {
			readsElsewhere(b, "evicted")
			b.leaves(event.LeftSessionExpired)
			takesOver(b)
			b.aborts(event.DecidedByProducer)
		}, nil},
		"the second after a rebalance": {func(b *process) {
			readsElsewhere(b, "b")
			takesOver(b)
			b.aborts(event.DecidedByProducer)
			b.aborts(event.DecidedByProducer)
		}, []string{skipped}},
		"one after a rebalance and a commit": {func(b *process) {
			readsElsewhere(b, "b")
			takesOver(b)
			b.commitsInTransaction(3)
			b.aborts(event.DecidedByProducer)
		}, []string{"skipped aborted-without-rewind 3-3 inferred"}},
	} {
		t.Run(name, func(t *testing.T) {
			playScript(t, 4, func(s *script) {
				a := s.readsFromStart(2)
				a.commitsInTransaction(2)
				a.leaves(event.LeftOnRequest)
				a.hangsUp()
				b := s.process()
				test.story(b)
				b.commitsInTransaction(4)
				s.want(test.want...)
			})
		})
	}
}
