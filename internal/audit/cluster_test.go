package audit_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
)

func TestAFindingOutlivesAnyNodeAndItsDisk(t *testing.T) {
	for victim := range 3 {
		t.Run(fmt.Sprint(victim), func(t *testing.T) {
			playOn(t, 3, uint64(victim), node.Options{}, func(s *stage) {
				first := s.start("first", "g", "auto.offset.reset=latest")
				first.leave()
				s.write(2)
				s.start("second", "g", "auto.offset.reset=latest")
				s.want("g skipped reset-to-latest 0-1")
				s.nodes[victim].LoseDisk()
				s.wait(3 * time.Second)
				s.node = s.nodes[(victim+1)%3]
				s.want("g skipped reset-to-latest 0-1")
			})
		})
	}
}

func TestAReportNamesTheNodesThatAreDown(t *testing.T) {
	playOn(t, 3, 0, node.Options{}, func(s *stage) {
		wantDown := func(want ...int32) {
			t.Helper()
			var got []int32
			for _, spot := range s.report().BlindSpots {
				if spot.Cause == audit.NodeDown {
					got = append(got, *spot.Node)
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("the nodes that are down are %v, want %v", got, want)
			}
		}
		wantDown()
		s.nodes[2].PowerOff()
		wantDown(3) // before the others have noticed
		s.ok(s.nodes[2].Start(s.task))
		s.wait(3 * time.Second)
		wantDown()
		s.nodes[1].Kill()
		s.nodes[2].Kill()
		s.wait(3 * time.Second)
		wantDown(2, 3)
	})
}

func TestARedeliveryIsSeenAcrossAHandover(t *testing.T) {
	playOn(t, 3, 0, node.Options{}, func(s *stage) {
		s.write(3)
		first := s.start("first", "g", earliest)
		first.commit(1)
		for _, n := range s.nodes {
			s.ok(n.Stop(s.task))
			s.ok(n.Start(s.task))
			s.wait(time.Second)
		}
		first.die()
		s.start("second", "g", earliest)
		s.want("g redelivered takeover 1-2")
	})
}

func TestHealthyGroupsUnderFrozenNodesGiveNothing(t *testing.T) {
	for seed := range uint64(4) {
		playOn(t, 3, seed, node.Options{}, func(s *stage) {
			s.ok(s.admin.GrowTopic(s.task, orders.Topic, 3))
			for _, group := range []string{"g", "h", "i"} {
				s.join(group, group, earliest, autoCommit, "auto.commit.interval.ms=100", "client.id="+group)
			}
			producer := s.producer()
			for _, n := range slices.Concat(s.nodes, s.nodes) {
				for index := range int32(3) {
					s.send(producer, event.Partition{Topic: orders.Topic, Index: index}, 3)
				}
				n.Process.Pause()
				s.wait(3 * time.Second)
				n.Process.Resume()
			}
			for _, f := range s.report().Findings {
				t.Errorf("seed %d: the audit found %s", seed, summarize(f))
			}
		})
	}
}

func TestAMarkHoldsOnEveryNodeAndAcrossARestart(t *testing.T) {
	playOn(t, 3, 0, node.Options{}, func(s *stage) {
		s.start("first", "g").leave()
		s.write(2)
		s.start("second", "g").leave()
		mark, err := s.node.Broker.Auditor.Mark(s.task)
		s.ok(err)
		s.ok(s.nodes[1].Start(s.task))
		s.write(1)
		s.start("third", "g").leave()
		for _, n := range s.nodes {
			report, err := n.Broker.Auditor.Report(s.task, audit.Filter{Since: mark})
			s.ok(err)
			if len(report.Findings) != 1 || report.Findings[0].FirstOffset != 2 {
				t.Errorf("node %d has %+v", n.ID, report.Findings)
			}
		}
	})
}

// KafkaJS seeks in this way. The partition's leader hears of the commit only after the fetch.
func TestASeekThatCommitsFirstIsNoRewindAtAnotherNode(t *testing.T) {
	playOn(t, 3, 0, node.Options{}, func(s *stage) {
		const partitions = 3 // so that not all are led by the coordinator
		s.ok(s.admin.GrowTopic(s.task, orders.Topic, partitions))
		s.wait(3 * time.Second)
		var ends []client.Offset
		for index := range int32(partitions) {
			ends = append(ends, client.Offset{Partition: event.Partition{Topic: orders.Topic, Index: index}, Offset: 4})
			s.writeTo(ends[index].Partition, 4)
		}
		a := s.start("a", "g", earliest, "fetch.max.wait.ms=20")
		s.wait(3 * time.Second)
		a.do(func(t *sched.Task) error { return a.CommitSync(t, ends...) })
		for _, last := range ends {
			last.Offset--
			a.do(func(t *sched.Task) error { return errors.Join(a.CommitSync(t, last), a.Seek(last)) })
		}
		s.wait(time.Minute)
		s.want(slices.Repeat([]string{"g redelivered refetch 3-3 expected"}, partitions)...)
		if found := s.report().Findings; len(found) != partitions {
			t.Errorf("the findings are %+v", found)
		}
	})
}
