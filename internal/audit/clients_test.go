package audit_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/event"
)

// These scripts are what real clients were seen to send. test/auditscore runs the clients themselves.

func TestAnEvictedMemberComesBackOnTheSameConnection(t *testing.T) {
	for _, reason := range []event.LeaveReason{event.LeftSessionExpired, event.LeftPollTimeout, event.LeftEvicted} {
		playScript(t, 2, func(s *script) {
			a := s.readsFromStart(2)
			a.leaves(reason)
			a.isRefused(2)
			a.join("b").listEarliest()
			// A fetch session does not name an offset that is the same as the last.
			s.emit(event.Served{Client: a.fetcher, Partition: orders, FetchOffset: 0, LastOffset: 1})
			s.want("redelivered eviction 0-1")
		})
	}
}

func TestALeaveWhoseCommitIsThenRefused(t *testing.T) {
	playScript(t, 2, func(s *script) {
		a := s.readsFromStart(2)
		a.fetch(2, 2)
		a.commits(1)
		a.leavesInSilence()
		a.isRefused(2)
		a.join("b").fetch(1, 2)
		s.want("redelivered refused-commit 1-1")
	})
}

func TestAHandoverTurnsOutToBeAnOverrun(t *testing.T) {
	for name, evidence := range map[string]func(*process){
		"redelivered refused-commit 1-3":    func(a *process) { a.isRefused(4) },
		"redelivered eviction 1-3 inferred": func(a *process) { a.emit(event.JoinRequested{GroupMember: a.member}) },
		"redelivered handover 1-3 expected": func(a *process) { a.isRefused(1) },
	} {
		playScript(t, 4, func(s *script) {
			a := s.readsFromStart(4)
			s.wait(pollInterval)
			a.commits(1)
			a.leavesInSilence()
			s.process().join("b").fetch(1, 4)
			s.want("redelivered handover 1-3 expected")
			evidence(a)
			s.want(name)
		})
	}
}

func TestAStalledMemberOverranOnlyIfItStaysConnected(t *testing.T) {
	for closes, want := range map[bool]string{true: "redelivered handover 1-3 expected", false: "redelivered eviction 1-3 inferred"} {
		playScript(t, 4, func(s *script) {
			a := s.readsFromStart(4)
			a.commits(1)
			s.wait(pollInterval)
			a.leavesInSilence()
			if closes {
				a.hangsUp()
			}
			s.process().join("b").fetch(1, 4)
			s.want(want)
		})
	}
}

func TestAZombieReadsOnBesideItsSuccessor(t *testing.T) {
	playScript(t, 6, func(s *script) {
		a := s.readsFromStart(2)
		a.commits(2)
		a.leaves(event.LeftSessionExpired)
		s.process().join("b").fetch(2, 6)
		s.want()
		a.fetch(2, 4)
		s.want("redelivered eviction 2-3")
	})
}

func TestAFetchAtOrAboveTheCommitIsExpectedAndOneBelowIsNot(t *testing.T) {
	playScript(t, 10, func(s *script) {
		a := s.readsFromStart(10)
		a.commits(3)
		a.fetch(5, 10) // as after a pause
		a.fetch(3, 10) // as for a retry
		s.want("redelivered refetch 5-9 expected", "redelivered refetch 3-9 expected")
		a.fetch(2, 4)
		s.want("redelivered refetch 5-9 expected", "redelivered refetch 3-9 expected", "redelivered rewind 2-3")
	})
}

func TestTroubleCountsOnlyOnce(t *testing.T) {
	playScript(t, 4, func(s *script) {
		a := s.readsFromStart(4)
		a.commits(1)
		a.hangsUp()
		a.leaves(event.LeftSessionExpired)
		b := s.process().join("b")
		b.fetch(1, 4)
		b.fetch(2, 4)
		s.want("redelivered takeover 1-3", "redelivered refetch 2-3 expected")
	})
}

func TestASeekThatCommitsFirstIsNoBackwardCommit(t *testing.T) {
	playScript(t, 10, func(s *script) {
		a := s.readsFromStart(10)
		a.commits(6)
		a.commits(5) // KafkaJS
		a.fetch(5, 10)
		s.wait(time.Minute)
		s.want("redelivered refetch 5-9 expected")
	})
}

func TestAToolsResetIsNoRiskButItsRepeatsAreNamed(t *testing.T) {
	playScript(t, 4, func(s *script) {
		a := s.readsFromStart(4)
		a.commits(4)
		a.leaves(event.LeftOnRequest)
		s.process().commits(0)
		s.want()
		s.process().join("b").fetch(0, 4)
		s.want("redelivered rewind 0-3")
	})
}

func TestTwoReadersShareAConnection(t *testing.T) {
	playScript(t, 8, func(s *script) {
		sarama := s.process().join("a")
		sarama.listLatest()
		sarama.listEarliest()
		sarama.fetch(0, 4)
		sarama.commits(4)
		s.wait(time.Second)
		sarama.listLatest() // a plain consumer of the same client
		sarama.listEarliest()
		for _, from := range []int64{0, 4, 2, 6, 4, 6} {
			sarama.fetch(from, from+2)
		}
		sarama.commits(8)
		s.want()
	})
}

func TestAResetWithoutAFetchOfTheCommit(t *testing.T) {
	playScript(t, 2, func(s *script) {
		a := s.readsFromStart(2)
		a.commits(2)
		a.leaves(event.LeftOnRequest)
		a.hangsUp()
		s.start, s.end = 5, 8
		s.process().fetch(8, 8) // an idle namesake
		sarama := s.process().join("b")
		sarama.listLatest()
		sarama.listEarliest()
		sarama.fetch(8, 8)
		s.want("skipped retention 2-4", "skipped reset-to-latest 5-7")
	})
}

func TestASlowStartIsFoundAndItsCommitMakesItCertain(t *testing.T) {
	playScript(t, 0, func(s *script) {
		a := s.process().join("a")
		s.end = 3
		s.wait(time.Minute)
		a.listLatest()
		a.fetch(3, 3)
		s.want("skipped first-join 0-2 inferred")
		s.end = 4
		a.fetch(3, 4)
		a.commits(4)
		s.want("skipped first-join 0-2")
	})
}

func TestACommitBeyondTheEndSkipsNothingByItself(t *testing.T) {
	playScript(t, 2, func(s *script) {
		a := s.readsFromStart(2)
		a.commits(2)
		a.leaves(event.LeftOnRequest)
		s.end = 4
		s.process().commits(1000)
		s.want()
		b := s.process().join("b")
		b.listLatest()
		b.fetch(4, 4)
		s.want("skipped reset-to-latest 2-3")
	})
}

func TestARecordThatComesAtEveryRestart(t *testing.T) {
	playScript(t, 4, func(s *script) {
		owner := s.readsFromStart(4)
		owner.commits(2)
		for _, id := range []string{"b", "c"} {
			owner.hangsUp()
			owner.leaves(event.LeftSessionExpired)
			owner = s.process().join(id)
			owner.fetch(2, 4)
		}
		found := s.report(audit.Filter{}).Findings
		if len(found) != 2 || found[0].Attempts != 0 || found[1].Attempts != 3 || !strings.Contains(found[1].Explanation, "poison pill") {
			s.Errorf("the findings are %+v", found)
		}
	})
}

func TestNamesakesThatDisagreeLeaveABlindSpotAndNoFinding(t *testing.T) {
	playScript(t, 0, func(s *script) {
		a, stranger := s.process().join("a"), s.process()
		s.end = 3
		a.listEarliest()
		a.fetch(0, 3)
		stranger.listLatest()
		stranger.fetch(3, 3)
		s.want("blind ambiguous-reader")
		gate := audit.Gate{FailOn: []audit.Pattern{{Kind: audit.Skipped}}}
		if outcome := gate.Judge(s.report(audit.Filter{})); len(outcome.Blind) != 1 || len(outcome.Failing) != 0 {
			s.Errorf("the gate says %+v", outcome)
		}
	})
}

func TestAMarkSplitsFindingsAndCoverage(t *testing.T) {
	playScript(t, 10, func(s *script) {
		a := s.readsFromStart(10)
		a.commits(8)
		a.fetch(0, 2)
		mark := audit.NextMark(s.audit.Mark(), s.task.Now())
		s.ok(s.audit.SetMark(s.task, mark))
		if since := s.report(audit.Filter{Since: mark}); len(since.Findings) != 0 || since.Covered.Served != 0 {
			s.Errorf("just after the mark, the report is %+v", since)
		}
		a.fetch(2, 5)
		a.leaves(event.LeftOnRequest)
		since := s.report(audit.Filter{Since: mark})
		if len(since.Findings) != 1 || summarize(since.Findings[0]) != "g redelivered rewind 2-4" || since.Covered.Served != 3 {
			s.Errorf("since the mark, the report is %+v", since)
		}
		if all := s.report(audit.Filter{}).Covered; all.String() != "Covered 1 group in 1 partition: 15 records served, 8 committed." {
			s.Error(all)
		}

		later := audit.Filter{Since: audit.NextMark(mark, s.task.Now())}
		s.ok(s.audit.SetMark(s.task, later.Since))
		gate := audit.Gate{FailOn: []audit.Pattern{{Kind: audit.Skipped}}, Filter: later}
		if outcome := gate.Judge(s.report(later)); len(outcome.Blind) != 1 || !strings.Contains(outcome.Blind[0], "since the mark") {
			s.Errorf("with no reader since the mark, the gate says %+v", outcome)
		}
	})
}

func TestDeliveriesNameTheGroupOnlyForItsOwner(t *testing.T) {
	playScript(t, 4, func(s *script) {
		s.readsFromStart(4)
		s.wait(time.Second)
		s.process().fetch(1, 3)
		s.want()
		if d := s.delivered; len(d) != 2 || d[0].Group != "g" || d[0].MemberID != "a" || d[0].LastOffset != 3 || d[0].Inferred ||
			d[1].Group != "" || d[1].FirstOffset != 1 || d[1].LastOffset != 2 {
			s.Errorf("the deliveries are %+v", d)
		}
	})
}

func TestARetryThatIsBatchedAnew(t *testing.T) {
	// Each record is a content and a timestamp.
	first := [][2]int64{{1, 10}, {2, 20}}
	for name, test := range map[string]struct {
		next [][2]int64
		want []string
	}{
		"at the head of a larger batch": {[][2]int64{{1, 30}, {2, 30}, {3, 30}}, []string{"duplicate-write no-idempotence 2-3 inferred"}},
		"split, with its timestamps":    {[][2]int64{{2, 20}}, []string{"duplicate-write no-idempotence 2-2 inferred"}},
		"the same content by chance":    {[][2]int64{{3, 30}, {1, 30}}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			playScript(t, 0, func(s *script) {
				for _, records := range [][][2]int64{first, test.next} {
					written := event.Written{Partition: orders, FirstOffset: s.end, ProducerID: -1}
					for _, r := range records {
						written.Digests = append(written.Digests, event.RecordDigest{Content: uint64(r[0]), Timestamp: r[1]})
					}
					s.end += int64(len(records))
					written.LastOffset = s.end - 1
					s.emit(written)
				}
				s.want(test.want...)
			})
		})
	}
}

func TestAMemberThatIsEvictedBeforeItsFirstFetch(t *testing.T) {
	playScript(t, 4, func(s *script) {
		a := s.process().join("a")
		a.listEarliest()
		a.leaves(event.LeftSessionExpired)
		a.fetch(0, 4)
		s.wait(time.Second)
		a.join("b").listEarliest()
		a.fetch(0, 4)
		s.want("redelivered eviction 0-3 inferred")
	})
}

func TestANamesakeThatStartsFirstDoesNotMakeHistoryOwed(t *testing.T) {
	playScript(t, 3, func(s *script) {
		a, stranger := s.process().join("a"), s.process()
		a.listLatest()
		stranger.listEarliest()
		stranger.fetch(0, 3)
		s.wait(time.Second)
		a.fetch(3, 3)
		a.leaves(event.LeftOnRequest)
		a.hangsUp()
		s.end = 5
		b := s.process().join("b")
		b.listLatest()
		b.fetch(5, 5)
		s.want("skipped reset-to-latest 3-4")
	})
}

func TestACommitThatArrivesAfterItsReaderHasGone(t *testing.T) {
	playScript(t, 2, func(s *script) {
		a := s.readsFromStart(2)
		a.commits(2)
		a.leaves(event.LeftOnRequest)
		a.hangsUp()
		s.end = 6
		selfAssigned := s.process()
		selfAssigned.fetch(2, 6)
		selfAssigned.hangsUp()
		selfAssigned.commits(6)
		s.want()
	})
}

func TestAnOwnerWithTooManyNamesakesIsABlindSpot(t *testing.T) {
	playScript(t, 2, func(s *script) {
		waiting := s.process()
		waiting.fetch(2, 2)
		s.process().join("a")
		for range 16 {
			s.process().fetch(0, 2)
		}
		waiting.listLatest()
		s.want("blind ambiguous-reader")
	})
}

func TestAnOwnerThatHasBeenIdleSinceAMarkCoversNothing(t *testing.T) {
	playScript(t, 2, func(s *script) {
		s.readsFromStart(2)
		filter := audit.Filter{Since: audit.NextMark(0, s.task.Now())}
		s.ok(s.audit.SetMark(s.task, filter.Since))
		if covered := s.report(filter).Covered; covered.Groups != 0 {
			s.Error(covered)
		}
	})
}

func TestAnApplicationThatKeepsItsOwnOffsets(t *testing.T) {
	playScript(t, 6, func(s *script) {
		for i, id := range []string{"a", "b"} {
			p := s.process()
			p.member.MemberID = id
			s.emit(event.Assigned{GroupMember: p.member, Partitions: []event.Partition{orders}})
			p.fetch(int64(3*i), 6)
			p.leaves(event.LeftOnRequest)
			p.hangsUp()
		}
		s.want("redelivered handover 3-5 inferred expected")
	})
}

func TestACommitOfAPositionDoesNotVouchForANamesake(t *testing.T) {
	playScript(t, 3, func(s *script) {
		spring, stranger := s.process().join("a"), s.process()
		stranger.listEarliest()
		stranger.fetch(0, 3)
		spring.listLatest()
		spring.commits(3)
		spring.fetch(3, 3)
		s.end = 6
		spring.fetch(3, 6)
		stranger.fetch(3, 6)
		stranger.fetch(3, 6)
		for _, f := range s.report(audit.Filter{}).Findings {
			if f.Certainty == audit.Certain {
				s.Errorf("the audit is certain of %s", summarize(f))
			}
		}
	})
}

func TestAZombieThatRejoinsAndResetsToWhereItStands(t *testing.T) {
	playScript(t, 0, func(s *script) {
		a := s.process().join("a")
		a.listLatest()
		a.leaves(event.LeftSessionExpired)
		s.end = 3
		a.fetch(3, 3)
		a.join("b").listLatest()
		s.want("skipped reset-to-latest 0-2 inferred")
	})
}
