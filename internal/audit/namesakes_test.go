package audit_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
)

// crowd is correct services of two groups, and plain consumers, that all have one client id and read
// one partition. Each handles every record once and stops in order, on a machine so busy that any
// step may be late.
type crowd struct {
	*script
	random *rand.Rand
	// isSarama has a process use one connection, and its readers list both ends of the log before they start.
	isSarama bool
	delays   []time.Duration
	commits  map[string]int64
	// served counts how often each group has been served each offset.
	served map[string]map[int64]int
	log    []string
}

// service is one process, with a member of a group and perhaps a plain consumer.
type service struct {
	*crowd
	member         event.GroupMember
	fetcher, plain event.Client
	isStopped      bool
}

func (c *crowd) tell(t *sched.Task, e event.Event) {
	c.log = append(c.log, fmt.Sprintf("%s %s %+v", t.Now().Format("04:05.000"), e.Kind(), e))
	c.audit.Observe(t.Now(), e)
}

func (c *crowd) dawdle(t *sched.Task) {
	_ = t.Sleep(time.Millisecond + time.Duration(c.random.Int64N(int64(c.delays[c.random.IntN(len(c.delays))]))))
}

func (c *crowd) start(group string) *service {
	client := c.connect()
	s := &service{crowd: c, member: event.GroupMember{Client: client, Group: group, MemberID: fmt.Sprint(client.Connection)}}
	s.fetcher, s.plain = client, client
	if !c.isSarama {
		s.fetcher, s.plain = c.connect(), c.connect()
	}
	if c.random.IntN(4) > 0 {
		c.task.Scope().Go("plain consumer", func(t *sched.Task) {
			from := []int64{latest, oldest}[c.random.IntN(2)]
			s.read(t, s.plain, from, func() bool { return s.isStopped }, func(audit.Span) {})
		})
	}
	return s
}

// The timestamps by which ListOffsets names the ends of a log.
const latest, oldest = -1, -2

// read fetches from an offset, or from an end of the log, until it is done.
func (s *service) read(t *sched.Task, client event.Client, offset int64, isDone func() bool, served func(audit.Span)) {
	step := func() bool {
		s.dawdle(t)
		return !isDone() && t.Err() == nil
	}
	if !step() {
		return
	}
	ends := map[int64]int64{latest: s.end, oldest: 0}
	for _, end := range []int64{latest, oldest} {
		if s.isSarama || offset == end {
			s.tell(t, event.OffsetListed{Client: client, Partition: orders, Timestamp: end, Offset: ends[end]})
		}
	}
	if offset < 0 {
		offset = ends[offset]
	}
	for step() {
		s.tell(t, event.Fetching{Client: client, Partition: orders, Offset: offset, LogEnd: s.end})
		if offset < s.end {
			s.tell(t, event.Served{Client: client, Partition: orders, FetchOffset: offset, LastOffset: s.end - 1})
			served(audit.Span{From: offset, To: s.end})
			offset = s.end
		}
	}
}

// own has the service take the partition, work on it for a time, and commit all that it has handled.
func (s *service) own(t *sched.Task, length time.Duration) {
	group := s.member.Group
	s.tell(t, event.JoinRequested{GroupMember: s.member, Topics: []string{orders.Topic}})
	s.tell(t, event.Assigned{GroupMember: s.member, Partitions: []event.Partition{orders}})
	s.dawdle(t)
	s.tell(t, event.OffsetFetched{GroupMember: s.member, Partition: orders, Offset: s.commits[group]})
	fetched := max(s.commits[group], 0)
	handled, isRevoked := fetched, false
	from := fetched
	if s.commits[group] < 0 {
		from = oldest
	}
	t.Scope().Go("reader", func(t *sched.Task) {
		s.read(t, s.fetcher, from, func() bool { return isRevoked }, func(offsets audit.Span) {
			for fetched = offsets.From; fetched < offsets.To; fetched++ {
				s.served[group][fetched]++
			}
		})
	})
	for until := t.Now().Add(length); t.Now().Before(until); {
		s.dawdle(t)
		if handled < fetched {
			handled += 1 + s.random.Int64N(fetched-handled)
			s.tell(t, event.Committed{GroupMember: s.member, Partition: orders, Offset: handled, Previous: s.commits[group], ProducerID: -1})
			s.commits[group] = handled
		}
	}
	isRevoked = true
}

// run keeps a group going. At each rebalance its owner keeps the partition, passes it on, or is replaced.
func (c *crowd) run(t *sched.Task, group string, rebalances int, length time.Duration) {
	owner, other := c.start(group), c.start(group)
	for range rebalances {
		owner.own(t, time.Duration(c.random.Int64N(int64(length))))
		switch c.random.IntN(3) {
		case 0:
			c.tell(t, event.Assigned{GroupMember: owner.member})
			owner, other = other, owner
		case 1:
			owner.stop(t)
			owner, other = other, c.start(group)
		}
	}
	owner.own(t, length)
	owner.stop(t)
	other.stop(t)
}

func (s *service) stop(t *sched.Task) {
	s.tell(t, event.MemberLeft{GroupMember: s.member, Reason: event.LeftOnRequest, PollInterval: time.Minute})
	s.dawdle(t)
	s.isStopped = true
	for _, client := range slices.Compact([]event.Client{s.member.Client, s.fetcher, s.plain}) {
		s.tell(t, event.Disconnected{Client: client})
	}
}

func TestCorrectServicesAmongNamesakesFailNoGate(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+10**seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			playScript(t, 0, func(s *script) { playCrowd(s, seed) })
		})
	}
}

func playCrowd(s *script, seed uint64) {
	c := &crowd{
		script: s, random: rand.New(rand.NewPCG(seed, 2)), isSarama: seed/4%2 == 0,
		delays:  []time.Duration{100 * time.Millisecond, 400 * time.Millisecond, time.Second, 4 * time.Second}[:1+seed%4],
		commits: map[string]int64{"g": -1, "h": -1}, served: map[string]map[int64]int{"g": {}, "h": {}},
	}
	running := 2
	for _, group := range []string{"g", "h"} {
		s.task.Scope().Go(group, func(t *sched.Task) {
			rebalances := c.random.IntN(6)
			c.run(t, group, rebalances, 20*time.Second/time.Duration(1+rebalances))
			running--
		})
	}
	for running > 0 {
		s.end += c.random.Int64N(4)
		s.wait(500 * time.Millisecond)
	}

	report := s.report(audit.Filter{})
	if report.Covered.Served == 0 && len(report.BlindSpots) == 0 {
		s.Error("the audit followed nobody, and does not say so")
	}
	gate := audit.Gate{FailOn: []audit.Pattern{{Kind: audit.Skipped}, {Kind: audit.Redelivered}}}
	for _, f := range gate.Judge(report).Failing {
		s.Errorf("a correct service fails the gate: %s", summarize(f))
	}
	for _, f := range report.Findings {
		for offset := f.FirstOffset; f.Certainty == audit.Certain && offset <= f.LastOffset; offset++ {
			if c.served[f.Group][offset] < 2 {
				s.Errorf("certain and false: %s", summarize(f))
				break
			}
		}
	}
	if *trace {
		for _, line := range c.log {
			s.Logf("%s", line)
		}
	}
}

func TestANamesakeThatStartsBelowTheCommitIsNoRewind(t *testing.T) {
	playScript(t, 4, func(s *script) {
		a := s.readsFromStart(4)
		a.commits(4)
		s.wait(time.Second)
		s.process().fetch(4, 4)
		s.emit(event.Disconnected{Client: a.fetcher})
		s.end = 6
		s.process().fetch(0, 6)
		s.wait(time.Second)
		a.commits(6) // the audit has missed its new reader
		s.want("blind ambiguous-reader")
	})
}

func TestAnOwnerThatIsSeenToGoBackAmongNamesakesHasRewound(t *testing.T) {
	playScript(t, 4, func(s *script) {
		a := s.readsFromStart(4)
		a.commits(4)
		s.wait(time.Second)
		s.process().fetch(4, 4)
		a.fetch(0, 4)
		s.want("redelivered rewind 0-3")
	})
}

func TestANamesakeThatOutlivesADeadOwnerIsNotItsZombie(t *testing.T) {
	playScript(t, 4, func(s *script) {
		stranger, other := s.process(), s.process()
		other.fetch(0, 1)
		a := s.readsFromStart(4)
		other.fetch(1, 4)
		stranger.fetch(0, 4)
		a.commits(4)
		a.hangsUp()
		s.wait(time.Second)
		a.leaves(event.LeftSessionExpired)
		s.end = 6
		s.process().join("b").fetch(4, 6)
		s.wait(time.Second)
		stranger.fetch(4, 6)
		s.want("blind ambiguous-reader")
	})
}

func TestReadersThatShareAConnectionStillDoAfterARestart(t *testing.T) {
	playScript(t, 4, func(s *script) {
		sarama := s.process().join("a")
		sarama.announces()
		sarama.fetch(0, 4)
		sarama.commits(4)
		s.wait(time.Second)
		sarama.announces() // a plain consumer of the same client
		sarama.fetch(0, 4)
		s.restart()
		s.emit(event.Assigned{GroupMember: sarama.member, Partitions: []event.Partition{orders}, Restored: true})
		sarama.fetcher = s.connect()
		for from := int64(4); from < 10; from += 2 {
			s.end = from + 2
			sarama.fetch(from, s.end)
			sarama.commits(s.end)
			s.wait(time.Second)
			sarama.fetch(from, s.end)
		}
		s.wantOnlyExpected()
	})
}

func TestAZombieThatWasServedJustBeforeItsEvictionLeavesABlindSpotWhenItReadsOn(t *testing.T) {
	playScript(t, 6, func(s *script) {
		a := s.readsFromStart(2)
		s.wait(time.Second)
		s.provesThatTheIDIsShared()
		s.emit(event.Disconnected{Client: a.member.Client})
		a.fetch(2, 4)
		a.commits(4)
		a.leaves(event.LeftSessionExpired)
		s.process().join("b").fetch(4, 6)
		s.want()
		a.fetch(4, 6)
		s.want("blind ambiguous-reader")
	})
}

// provesThatTheIDIsShared has a plain consumer read beside the owner, and go.
func (s *script) provesThatTheIDIsShared() {
	plain := s.process()
	plain.fetch(1, 3)
	plain.fetch(3, 5)
	plain.hangsUp()
}

func TestOtherReadersDoNotMakeTheAuditForgetThatAnIDIsShared(t *testing.T) {
	for name, visit := range map[string]func(*process){
		"plain ones": func(p *process) { p.fetch(0, 1) },
		"ones that share their ids": func(p *process) {
			for _, from := range []int64{0, 2} {
				p.announces()
				p.fetch(from, from+1)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			playScript(t, 6, func(s *script) {
				a := s.readsFromStart(6)
				a.commits(6)
				s.wait(time.Second)
				s.provesThatTheIDIsShared()
				a.leaves(event.LeftOnRequest)
				a.hangsUp()
				for i := range 40 {
					other := s.process()
					other.fetcher.ID = fmt.Sprint("other-", i)
					visit(other)
					other.hangsUp()
				}
				s.process().join("b")
				s.process().fetch(0, 6) // the plain consumer is back before the owner has started
				s.want("blind ambiguous-reader")
			})
		})
	}
}
