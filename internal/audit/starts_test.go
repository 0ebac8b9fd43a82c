package audit_test

import (
	"testing"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/event"
)

// These scripts are how real clients were seen to start and stop among namesakes.

// announces is how a sarama consumer starts.
func (p *process) announces() {
	p.listLatest()
	p.listEarliest()
}

func TestAPlainConsumerThatWasAnnouncedFirstIsNotTheOwner(t *testing.T) {
	playScript(t, 8, func(s *script) {
		a := s.readsFromStart(8)
		a.commits(8)
		a.leaves(event.LeftOnRequest)
		a.hangsUp()
		s.end = 9
		sarama := s.process()
		sarama.announces() // the plain consumer
		sarama.join("b").announces()
		sarama.fetch(0, 9)
		s.wait(2 * time.Second) // the owner's fetch waits behind the other's
		sarama.fetch(8, 9)
		sarama.commits(9)
		s.want()
	})
}

func TestAnOwnerThatCommitsTheEndThatItListedHasStillRepeatedAnEvictedOnesRecords(t *testing.T) {
	playScript(t, 8, func(s *script) {
		a := s.readsFromStart(8)
		a.fetch(8, 8)
		a.commits(3)
		s.wait(time.Second)
		a.leaves(event.LeftRebalanceExpired)
		sarama := s.process()
		sarama.announces() // the plain consumer
		sarama.fetch(0, 8)
		sarama.join("b")
		s.wait(time.Second)
		sarama.announces()
		sarama.fetch(3, 8)
		sarama.commits(8)
		s.want("redelivered eviction 3-7 inferred")
	})
}

func TestAnOwnerThatStopsAfterListingBothEndsHasNotReset(t *testing.T) {
	for next, want := range map[int64][]string{0: {"redelivered handover 0-5 expected"}, 6: {"skipped reset-to-latest 0-5"}} {
		playScript(t, 6, func(s *script) {
			a := s.process().join("a")
			a.announces()
			a.fetch(0, 6)
			s.wait(time.Second)
			a.join("a").announces()
			a.leaves(event.LeftOnRequest)
			a.hangsUp()
			b := s.process().join("b")
			b.announces()
			b.fetch(next, 6)
			s.want(want...)
		})
	}
}

func TestACommitBetweenAskingAndStartingDoesNotPointAtANamesake(t *testing.T) {
	playScript(t, 6, func(s *script) {
		a := s.readsFromStart(6)
		a.commits(1)
		s.wait(time.Second)
		s.process().fetch(0, 6)
		s.wait(time.Second)
		a.hangsUp()
		a.leaves(event.LeftSessionExpired)
		kafkaGo := s.process().join("b")
		kafkaGo.commits(2)
		kafkaGo.fetch(1, 6)
		s.want("redelivered takeover 1-5")
	})
}

func TestAListingIsNotUsedByAReaderThatStartedBeforeIt(t *testing.T) {
	playScript(t, 3, func(s *script) {
		kafkaGo := s.process().join("a")
		s.process().fetch(0, 3)
		kafkaGo.listEarliest()
		kafkaGo.listLatest()
		s.wait(2 * time.Second)
		kafkaGo.fetch(3, 3)
		s.wait(time.Second)
		kafkaGo.leaves(event.LeftOnRequest)
		kafkaGo.hangsUp()
		s.end = 5
		b := s.process().join("b")
		b.listLatest()
		b.fetch(5, 5)
		s.wait(time.Second)
		if first := s.report(audit.Filter{}).Findings[0]; first.Kind != audit.Skipped || first.FirstOffset != 3 {
			s.Errorf("the audit found %s, but only 3-4 were owed", summarize(first))
		}
	})
}

func TestAMemberThatGoesWithoutLeavingDiedOnlyIfItsFetchSessionWasOpen(t *testing.T) {
	for closes, want := range map[bool]string{true: "redelivered handover 1-3 expected", false: "redelivered takeover 1-3"} {
		playScript(t, 4, func(s *script) {
			static := s.readsFromStart(4)
			static.commits(1)
			if closes {
				s.emit(event.FetchSessionClosed{Client: static.fetcher})
			}
			static.hangsUp()
			static.leaves(event.LeftSessionExpired)
			s.process().join("b").fetch(1, 4)
			s.want(want)
		})
	}
}

func TestAGroupThatReadsOnInATopicThatWasCreatedAgain(t *testing.T) {
	for resumesAt, want := range map[int64]string{0: "redelivered rewind 0-5 inferred", 4: "blind interrupted"} {
		playScript(t, 4, func(s *script) {
			a := s.readsFromStart(4)
			a.commits(4)
			s.emit(event.TopicDeleted{Topic: orders.Topic})
			s.end, s.commit = 6, -1
			a.fetch(resumesAt, 6)
			a.commits(6)
			if resumesAt == 0 {
				s.want()
				a.fetch(0, 6)
			}
			s.want(want)
		})
	}
}

func TestWhatHappenedJustBeforeATopicWasDeletedIsJudged(t *testing.T) {
	playScript(t, 4, func(s *script) {
		a := s.readsFromStart(4)
		a.commits(4)
		s.wait(time.Second)
		a.fetch(0, 4)
		s.emit(event.TopicDeleted{Topic: orders.Topic})
		s.want("redelivered rewind 0-3")
	})
}

func TestAReadOfADeletedTopicIsNotCheckedAgainstItsSuccessor(t *testing.T) {
	playScript(t, 4, func(s *script) {
		s.aborted = audit.Span{To: 4}
		s.process().fetch(0, 4)
		s.emit(event.TopicDeleted{Topic: orders.Topic})
		s.topicID = "another"
		s.want("blind interrupted")
	})
}

func TestAnOwnerThatKeepsItsPartitionStartsAgainOverNewConnections(t *testing.T) {
	playScript(t, 6, func(s *script) {
		kafkaGo := s.readsFromStart(6)
		s.process().fetch(0, 6)
		kafkaGo.commits(4)
		s.wait(time.Second)
		kafkaGo.hangsUp()
		kafkaGo = s.process().join("a")
		kafkaGo.commits(5)
		s.wait(time.Second)
		kafkaGo.fetch(4, 6)
		s.want("redelivered refetch 4-5 inferred expected")
	})
}

func TestAFirstCommitBetweenAskingAndResettingIsNoRewind(t *testing.T) {
	playScript(t, 6, func(s *script) {
		s.readsFromStart(6).hangsUp()
		kafkaGo := s.process().join("a")
		kafkaGo.commits(1)
		kafkaGo.listEarliest()
		kafkaGo.fetch(0, 6)
		s.want("redelivered refetch 0-5 expected")
	})
}

func TestARepeatThatIsCommittedBeforeItIsCountedStillFollowsItsTrouble(t *testing.T) {
	playScript(t, 6, func(s *script) {
		a := s.readsFromStart(6)
		a.commits(1)
		a.leaves(event.LeftPollTimeout)
		a.hangsUp()
		b := s.process().join("b")
		b.fetch(1, 3)
		s.wait(1200 * time.Millisecond)
		b.fetch(3, 6)
		b.commits(6)
		s.want("redelivered eviction 1-5")
	})
}

func TestARepeatThatIsCommittedBeforeItIsCountedIsRevisedByARefusal(t *testing.T) {
	playScript(t, 6, func(s *script) {
		a := s.readsFromStart(6)
		a.commits(1)
		a.leaves(event.LeftOnRequest)
		b := s.process().join("b")
		b.fetch(1, 1)
		s.wait(1200 * time.Millisecond)
		b.fetch(1, 6)
		b.commits(6)
		a.isRefused(6)
		s.want("redelivered refused-commit 1-5")
	})
}

func TestAReaderThatStandsBelowTheLogDoesNotHideAReset(t *testing.T) {
	playScript(t, 2, func(s *script) {
		frozen := s.readsFromStart(2)
		frozen.commits(2)
		s.wait(time.Second)
		frozen.leaves(event.LeftSessionExpired)
		s.start, s.end = 3, 6
		b := s.process().join("b")
		s.emit(event.OffsetFetched{GroupMember: event.GroupMember{Client: frozen.member.Client, Group: "g"}, Partition: orders, Offset: 2})
		b.listLatest()
		b.fetch(6, 6)
		s.wait(time.Second)
		b.commits(6)
		s.want("skipped retention 2-2 inferred", "skipped reset-to-latest 3-5 inferred")
	})
}

func TestAnOwnerThatDiesJustAfterReconnectingWasStillServed(t *testing.T) {
	playScript(t, 6, func(s *script) {
		a := s.readsFromStart(2)
		s.emit(event.Disconnected{Client: a.fetcher})
		a.fetcher = s.connect()
		a.fetch(2, 6)
		a.hangsUp()
		s.wait(time.Second)
		a.leaves(event.LeftSessionExpired)
		b := s.process().join("b")
		b.listEarliest()
		b.fetch(0, 6)
		s.want("redelivered takeover 0-1", "redelivered takeover 2-5 inferred")
	})
}

func TestAFirstOwnerThatLeavesItsFirstPositionAtOnceSkipsHistory(t *testing.T) {
	playScript(t, 9, func(s *script) {
		s.readsFromStart(2).fetch(6, 9)
		s.want("skipped seek 2-5")
	})
	playScript(t, 9, func(s *script) {
		a := s.readsFromStart(1)
		s.start = 4
		s.emit(event.OutOfRange{Client: a.fetcher, Partition: orders, FetchOffset: 1, LogStart: s.start})
		a.listEarliest()
		a.fetch(4, 9)
		s.want("skipped retention 1-3")
	})
}

func TestAnOwnerThatResetToWhereItStoodIsFollowedWhenItSeeks(t *testing.T) {
	playScript(t, 4, func(s *script) {
		a := s.readsFromStart(4)
		s.wait(time.Second)
		a.join("a").listLatest()
		s.wait(10 * time.Second)
		a.fetch(1, 4)
		s.wait(time.Second)
		s.want("redelivered refetch 1-3 inferred expected")
	})
}

func TestAnOwnerThatSeeksOverANewConnectionJustAfterItsStartIsFollowed(t *testing.T) {
	playScript(t, 4, func(s *script) {
		a := s.readsFromStart(3)
		a.fetch(3, 4)
		s.emit(event.Disconnected{Client: a.fetcher})
		a.fetcher = s.connect()
		a.fetch(2, 4)
		s.want("redelivered refetch 2-3 inferred expected")
	})
}

func TestAReaderThatIsStillInDoubtAtTheNextAssignmentLeavesABlindSpot(t *testing.T) {
	playScript(t, 4, func(s *script) {
		a := s.process().join("a")
		s.wait(10 * time.Second)
		a.fetch(1, 4)
		s.wait(time.Second)
		a.join("a")
		s.want("blind ambiguous-reader")
	})
}
