package audit_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
)

const (
	earliest   = "auto.offset.reset=earliest"
	autoCommit = "enable.auto.commit=true"
)

func TestTheResetToLatestLossIsNamedAndSurvivesAPowerCut(t *testing.T) {
	playBoth(t, nil, func(s *stage) {
		s.write(2)
		a := s.start("a", "g")
		s.write(1)
		s.want("g at-risk no-commit 2-2")
		a.process.Kill()
		b := s.start("b", "g")
		s.wait(sessionTimeout)
		s.want("g skipped reset-to-latest 2-2")
		b.leave()
		before := s.report()
		f := before.Findings[0]
		if len(f.Members) != 2 || f.Members[0].Role != audit.PreviousOwner || f.Members[0].MemberID == f.Members[1].MemberID ||
			!strings.Contains(f.Explanation, `Group "g"`) || !strings.Contains(f.Explanation, "offset 2 of orders-0") {
			s.Errorf("the finding is %+v", f)
		}
		s.node.PowerOff()
		s.ok(s.node.Start(s.task))
		if diff := cmp.Diff(before.Findings, s.report().Findings); diff != "" {
			s.Error(diff)
		}
	})
}

func TestAGapWithoutACommitIsRememberedAcrossARestart(t *testing.T) {
	playBoth(t, nil, func(s *stage) {
		s.start("a", "g").leave()
		s.ok(s.node.Start(s.task))
		s.write(5)
		s.start("newcomer", "other")
		b := s.start("b", "g")
		s.want("g skipped reset-to-latest 0-4 inferred") // the two groups share a client id
		b.commit(5)
		s.want("g skipped reset-to-latest 0-4")
	})
}

func TestAWriteDuringTheFirstJoin(t *testing.T) {
	playBoth(t, nil, func(s *stage) {
		s.write(1)
		_, err := s.node.Faults.Add(fault.Rule{Action: fault.Delay, API: "OffsetFetch", ClientID: "shared", Delay: 2 * time.Second, Count: 1})
		s.ok(err)
		s.join("a", "g")
		s.wait(time.Second)
		s.write(2)
		s.wait(3 * time.Second)
		s.want("g skipped first-join 1-2")
	})
}

func TestAPartitionAddedLater(t *testing.T) {
	playBoth(t, nil, func(s *stage) {
		s.start("a", "g", autoCommit).leave()
		s.ok(s.admin.GrowTopic(s.task, orders.Topic, 2))
		s.writeTo(event.Partition{Topic: orders.Topic, Index: 1}, 2)
		s.start("b", "g")
		s.want("g skipped partition-added 0-1")
	})
}

// stopAt has the group g read everything, commit an offset and leave.
func (s *stage) stopAt(offset int64) {
	a := s.start("a", "g", earliest)
	a.commit(offset)
	a.leave()
}

func TestRetentionPassesACommit(t *testing.T) {
	playBoth(t, nil, func(s *stage) {
		s.write(2)
		s.stopAt(2)
		s.write(6)
		s.ok(s.admin.DeleteRecords(s.task, client.Offset{Partition: orders, Offset: 5}))
		s.start("b", "g")
		s.want("g skipped retention 2-4", "g skipped reset-to-latest 5-7")
	})
}

func TestAResetAfterRetentionOverANewConnection(t *testing.T) {
	playBoth(t, nil, func(s *stage) {
		s.write(2)
		s.stopAt(2)
		s.write(6)
		s.ok(s.admin.DeleteRecords(s.task, client.Offset{Partition: orders, Offset: 5}))
		_, err := s.node.Faults.Add(fault.Rule{Action: fault.DropResponse, API: "ListOffsets", Count: 1})
		s.ok(err)
		s.start("b", "g", earliest)
		s.want("g skipped retention 2-4")
	})
}

func TestTheAuditOutlivesExpiredOffsets(t *testing.T) {
	for reset, want := range map[string]string{"latest": "g skipped offsets-expired 2-4", "earliest": "g redelivered offsets-expired 0-1"} {
		playBoth(t, map[string]string{"offsets.retention.minutes": "1", "offsets.retention.check.interval.ms": "1000"}, func(s *stage) {
			s.write(2)
			s.stopAt(2)
			s.write(3)
			s.wait(2 * time.Minute)
			s.start("b", "g", "auto.offset.reset="+reset)
			s.want(want)
		})
	}
}

func TestDeletedOffsets(t *testing.T) {
	playBoth(t, nil, func(s *stage) {
		s.write(2)
		s.stopAt(2)
		s.ok(s.admin.DeleteCommits(s.task, "g", orders))
		s.write(1)
		s.start("b", "g")
		s.want("g skipped offsets-deleted 2-2")
	})
}

func TestAResetByAToolAndASeek(t *testing.T) {
	playBoth(t, nil, func(s *stage) {
		s.write(2)
		s.stopAt(2)
		s.write(3)
		s.ok(s.admin.Commit(s.task, "g", client.Offset{Partition: orders, Offset: 4}))
		s.want("g skipped commit-past-served 2-3")
		b := s.start("b", "g")
		b.do(func(*sched.Task) error { return b.SetPaused(orders, true) })
		s.write(3)
		b.seek(7)
		b.do(func(*sched.Task) error { return b.SetPaused(orders, false) })
		b.seek(0)
		s.want("g skipped commit-past-served 2-3", "g skipped seek 5-6", "g redelivered rewind 0-1", "g redelivered rewind 4-4", "g redelivered rewind 7-7")
	})
}

func TestATakeoverRepeatsAndAHandoverIsExpectedTo(t *testing.T) {
	playBoth(t, nil, func(s *stage) {
		s.write(4)
		a := s.start("a", "g", earliest)
		a.commit(2)
		a.die()
		b := s.start("b", "g")
		s.want("g redelivered takeover 2-3")
		b.commit(3)
		b.leave()
		s.start("c", "g")
		s.want("g redelivered takeover 2-3", "g redelivered handover 3-3 expected")
		if failing := (audit.Gate{FailOn: []audit.Pattern{{Kind: audit.Redelivered}}}).Judge(s.report()).Failing; len(failing) != 1 {
			s.Errorf("%d findings would fail a run", len(failing))
		}
	})
}

func TestAFormerOwnerComesBackOnItsOldConnection(t *testing.T) {
	play(t, 0, node.Options{}, func(s *stage) {
		// The range assignor prefers the lower instance id.
		s.start("b", "g", "group.instance.id=b").commit(0)
		a := s.start("a", "g", "group.instance.id=a")
		s.write(1)
		s.wait(time.Second)
		a.die()
		s.want("g redelivered takeover 0-0")
	})
}

func TestABackwardCommit(t *testing.T) {
	playBoth(t, nil, func(s *stage) {
		s.write(10)
		a := s.start("a", "g", earliest)
		for _, offset := range []int64{8, 3, 10} {
			a.commit(offset)
		}
		s.want("g at-risk backward-commit 3-7")
	})
}

func TestHealthyNamesakesRetriesAndRestartsGiveNothing(t *testing.T) {
	playBoth(t, nil, func(s *stage) {
		s.write(3)
		s.join("plain", "")
		s.join("a", "g", earliest, autoCommit)
		s.join("x", "h", autoCommit)
		s.wait(3 * time.Second)
		_, err := s.node.Faults.Add(fault.Rule{Action: fault.DropResponse, API: "Fetch", Count: 4})
		s.ok(err)
		s.write(3)
		s.wait(3 * time.Second)
		s.start("b", "g", earliest, autoCommit)
		s.start("replayer", "", earliest).seek(1)
		s.write(3)
		s.wait(time.Second)
		s.ok(s.node.Start(s.task))
		s.write(3)
		s.wait(10 * time.Second)
		s.start("y", "h", autoCommit).leave()
		s.wantOnlyExpected()
	})
}

func TestAPlainReaderIsNotBlamedOnAGroupThatDied(t *testing.T) {
	playBoth(t, nil, func(s *stage) {
		s.write(2)
		a := s.start("a", "g", earliest)
		a.process.Kill()
		s.start("plain", "") // it begins just where the dead one had got to
		s.write(3)
		a.die()
		s.start("b", "g", earliest)
		s.want("g redelivered takeover 0-1")
	})
}

func TestMarkersAbortedRecordsAndHolesAreNotSkipped(t *testing.T) {
	playBoth(t, map[string]string{"log.cleanup.policy": "compact", "log.roll.ms": "1000"}, func(s *stage) {
		s.start("a", "g", "isolation.level=read_committed").leave()
		p := s.producer("transactional.id=tx")
		s.ok(p.InitTransactions(s.task))
		for _, end := range []func(*sched.Task) error{p.CommitTransaction, p.AbortTransaction} {
			s.ok(p.BeginTransaction())
			s.send(p, orders, 2)
			s.ok(end(s.task))
		}
		s.wait(time.Second)
		plain := s.producer()
		s.sendText(plain, orders, "key", "old") // 6
		s.sendText(plain, orders, "key", "new")
		s.wait(2 * time.Second)
		s.send(plain, orders, 1)
		s.wait(time.Minute)
		s.start("b", "g", "isolation.level=read_committed")
		s.want("g skipped reset-to-latest 0-1", "g skipped reset-to-latest 7-8")
	})
}

func TestAnAbortedRead(t *testing.T) {
	playBoth(t, nil, func(s *stage) {
		s.start("a", "g")
		s.start("careful", "h", "isolation.level=read_committed", "client.id=careful")
		p := s.producer("transactional.id=tx")
		s.ok(p.InitTransactions(s.task))
		s.ok(p.BeginTransaction())
		s.send(p, orders, 2)
		s.wait(2 * time.Second)
		s.want()
		s.ok(p.AbortTransaction(s.task))
		s.want("g aborted-read read-uncommitted 0-1")
	})
}

func TestAnAbortWithAndWithoutARewind(t *testing.T) {
	for rewinds, want := range map[bool]string{true: "g redelivered aborted-transaction 0-1 expected", false: "g skipped aborted-without-rewind 0-1 inferred"} {
		playBoth(t, nil, func(s *stage) {
			s.write(2)
			a := s.start("a", "g", earliest)
			p := s.producer("transactional.id=tx")
			s.ok(p.InitTransactions(s.task))
			transact := func(offset int64, end func(*sched.Task) error) {
				s.ok(p.BeginTransaction())
				s.ok(p.SendOffsetsToTransaction(s.task, a.GroupMetadata(), client.Offset{Partition: orders, Offset: offset}))
				s.ok(end(s.task))
			}
			if transact(2, p.AbortTransaction); rewinds {
				a.seek(0)
			}
			s.write(1)
			s.wait(time.Second)
			transact(3, p.CommitTransaction)
			s.wait(time.Second)
			s.want(want)
		})
	}
}

func TestDuplicateWritesAreLookedForOnlyOnRequest(t *testing.T) {
	playDirectly(t, nil, func(s *stage) {
		twice := func(first, second *client.Producer, value string) {
			s.sendText(first, orders, "key", value)
			s.sendText(second, orders, "key", value)
		}
		careless, careful := s.producer("enable.idempotence=false"), s.producer()
		twice(careless, careless, "unwatched")
		s.ok(s.admin.SetTopicConfigs(s.task, orders.Topic, properties("weir.audit.duplicate.writes=true")))
		twice(careful, careful, "meant")
		twice(careful, s.producer(), "resent")
		_, err := s.node.Faults.Add(fault.Rule{Action: fault.DropResponse, API: "Produce", Count: 1})
		s.ok(err)
		s.send(careless, orders, 1)
		s.want("duplicate-write new-producer-id 5-5 inferred", "duplicate-write no-idempotence 7-7 inferred")
	})
}

func TestShareGroups(t *testing.T) {
	playBoth(t, nil, func(s *stage) {
		s.ok(s.admin.SetGroupConfigs(s.task, "q", properties("share.auto.offset.reset=earliest", "share.delivery.count.limit=2")))
		s.write(3)
		worker, err := client.NewShareConsumer(s.task.Scope(), s.node.Env(s.task), properties("group.id=q", "share.acknowledgement.mode=explicit"))
		s.ok(err)
		worker.Subscribe(orders.Topic)
		take := func(acks ...client.AckType) {
			records, err := worker.Poll(s.task, 5*time.Second)
			if s.ok(err); len(records) != len(acks) {
				s.Fatalf("polled %v", records)
			}
			for i, r := range records {
				s.ok(worker.Acknowledge(r, acks[i]))
			}
		}
		take(client.Accept, client.Accept, client.Accept)
		s.wait(time.Minute)
		_ = worker.CommitSync(s.task) // too late
		take(client.Accept, client.Reject, client.Release)
		s.ok(worker.CommitSync(s.task))
		s.want("q redelivered lock-expired 0-2", "q archived rejected 1-1", "q archived delivery-limit 2-2")
	})
}

func TestNothingOfADeletedTopicIsHeldAgainstItsSuccessor(t *testing.T) {
	playBoth(t, nil, func(s *stage) {
		s.write(3)
		s.stopAt(3)
		s.ok(s.admin.DeleteTopic(s.task, orders.Topic))
		s.ok(s.admin.CreateTopic(s.task, orders.Topic, 1, nil))
		s.ok(s.node.Start(s.task))
		s.write(4)
		s.start("b", "g", earliest)
		s.want()
	})
}

func TestAFindingKnowsThatItsTopicIsGone(t *testing.T) {
	playBoth(t, nil, func(s *stage) {
		s.start("a", "g").leave()
		s.write(1)
		s.start("b", "g").leave()
		before := s.report().Findings[0]
		s.ok(s.admin.DeleteTopic(s.task, orders.Topic))
		s.ok(s.admin.CreateTopic(s.task, orders.Topic, 1, nil))
		if after := s.report().Findings[0]; before.TopicDeleted || !after.TopicDeleted {
			s.Errorf("the finding was %+v, and is %+v", before, after)
		}
	})
}

func TestFindingsAreBoundedByKind(t *testing.T) {
	play(t, 0, node.Options{}, func(s *stage) {
		s.start("a", "g").leave()
		s.write(1)
		s.start("b", "g").leave()
		r := s.start("c", "unsteady", "client.id=unsteady")
		r.do(func(t *sched.Task) error {
			for i := range int64(2 * (audit.MaxFindingsOfAKind + 5)) {
				s.ok(r.CommitSync(t, client.Offset{Partition: orders, Offset: 1 - i%2}))
			}
			return nil
		})
		s.wait(time.Minute)
		r.leave()
		s.ok(s.node.Stop(s.task))
		s.ok(s.node.Start(s.task))
		if report := s.report(); len(report.Findings) != audit.MaxFindingsOfAKind+1 || report.Dropped != 5 || report.Findings[0].Kind != audit.Skipped {
			s.Errorf("%d findings, %d dropped, the first %+v", len(report.Findings), report.Dropped, report.Findings[0])
		}
		gate := audit.Gate{FailOn: []audit.Pattern{{Kind: audit.AtRisk, Cause: audit.NoCommit}}}
		if outcome := gate.Judge(s.report()); len(outcome.Blind) != 1 {
			s.Errorf("with findings dropped, the gate says %+v", outcome)
		}
	})
}

func TestACrashOfTheBrokerLeavesABlindSpotAndAnOrderlyStopNone(t *testing.T) {
	for _, crashes := range []bool{false, true} {
		playDirectly(t, nil, func(s *stage) {
			s.start("a", "g", earliest)
			s.write(3)
			s.wait(time.Second)
			if !crashes {
				s.ok(s.node.Stop(s.task))
			}
			s.ok(s.node.Start(s.task))
			if spots := s.report().BlindSpots; (len(spots) > 0) != crashes {
				s.Errorf("crashes is %v, and the blind spots are %+v", crashes, spots)
			}
		})
	}
}

func TestACrashJustAfterAGroupsFirstJoinLeavesABlindSpot(t *testing.T) {
	playDirectly(t, nil, func(s *stage) {
		s.write(3)
		s.wait(2 * time.Second)
		for a := s.join("a", "g", earliest); len(a.Assignment()) == 0; {
			s.wait(10 * time.Millisecond)
		}
		s.ok(s.node.Start(s.task))
		s.wantBlindSpots(audit.Interrupted)
	})
}

func TestAWriteJustAfterACrashCannotBeCompared(t *testing.T) {
	playDirectly(t, map[string]string{"weir.audit.duplicate.writes": "true"}, func(s *stage) {
		gate := audit.Gate{FailOn: []audit.Pattern{{Kind: audit.DuplicateWrite}}}
		s.write(1)
		before := gate.Judge(s.report())
		s.ok(s.node.Start(s.task))
		s.write(1)
		if after := gate.Judge(s.report()); len(before.Blind) != 0 || len(after.Blind) != 1 {
			s.Errorf("the gate says %+v before the crash, and %+v after", before, after)
		}
	})
}

func TestARunWithoutTheAuditIsABlindSpotUntilTheNextMark(t *testing.T) {
	play(t, 0, node.Options{}, func(s *stage) {
		for _, isOn := range []string{"false", "true", "true"} {
			s.ok(s.node.Stop(s.task))
			s.ok(s.node.Configure(map[string]string{"weir.audit.enable": isOn}))
			s.ok(s.node.Start(s.task))
		}
		if spots := s.report().BlindSpots; len(spots) != 1 || spots[0].Cause != audit.SwitchedOff {
			s.Errorf("the blind spots are %+v", spots)
		}
		mark, err := s.node.Broker.Auditor.Mark(s.task)
		s.ok(err)
		report, err := s.node.Broker.Auditor.Report(s.task, audit.Filter{Since: mark})
		s.ok(err)
		if len(report.BlindSpots) > 0 {
			s.Errorf("since a mark, the blind spots are %+v", report.BlindSpots)
		}
	})
}
