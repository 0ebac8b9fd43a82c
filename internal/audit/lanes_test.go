package audit_test

import (
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// These scripts are clients that list both ends of the log, as sarama does before each of its readers starts.

// startsAnnounced is the first owner, which has been served four records.
func (s *script) startsAnnounced() *process {
	p := s.process().join("a")
	p.announces()
	p.fetch(0, 4)
	s.wait(time.Second)
	return p
}

// startsPlainConsumer has a second reader use the owner's connection, and both read on to 6.
func (p *process) startsPlainConsumer() {
	p.announces()
	p.fetch(0, 2)
	p.fetch(4, 6)
	p.fetch(2, 6)
	p.wait(time.Second)
}

func TestAnOwnerThatListsBothEndsAtEachAssignmentIsOneReader(t *testing.T) {
	playScript(t, 6, func(s *script) {
		a := s.startsAnnounced()
		a.commits(2)
		a.join("a").announces()
		a.fetch(2, 4)
		a.fetch(4, 6)
		a.commits(6)
		s.want("redelivered refetch 2-3 expected")
		a.fetch(0, 6)
		s.want("redelivered refetch 2-3 expected", "redelivered rewind 0-5")
	})
}

func TestARewindThatLooksLikeASecondReaderIsABlindSpot(t *testing.T) {
	playScript(t, 8, func(s *script) {
		a := s.startsAnnounced()
		a.commits(4)
		a.announces() // it logs its lag
		for from := int64(0); from < 8; from += 2 {
			a.fetch(from, from+2)
		}
		a.commits(8)
		s.want("blind ambiguous-reader")
		a.leaves(event.LeftOnRequest)
		s.want("blind ambiguous-reader")
	})
}

func TestASecondReaderThatCatchesUpAtOnceIsKnownByTheNextRecords(t *testing.T) {
	playScript(t, 6, func(s *script) {
		sarama := s.startsAnnounced()
		sarama.commits(4)
		sarama.announces()
		sarama.fetch(0, 4)
		sarama.fetch(4, 6)
		sarama.fetch(4, 6)
		sarama.commits(6)
		s.want()
	})
}

func TestAReaderThatSeemedReplacedAndReadsOnIsASecondOne(t *testing.T) {
	playScript(t, 10, func(s *script) {
		sarama := s.startsAnnounced() // its plain consumer
		sarama.join("a").announces()
		sarama.fetch(0, 2)
		for _, from := range []int64{4, 2, 6, 4, 8, 6} {
			sarama.fetch(from, from+2)
		}
		sarama.commits(8)
		s.wantOnlyExpected()
	})
}

func TestASharedConnectionIsNotHeldAgainstALaterOwner(t *testing.T) {
	playScript(t, 6, func(s *script) {
		sarama := s.startsAnnounced()
		sarama.commits(4)
		sarama.startsPlainConsumer()
		sarama.commits(6)
		sarama.leaves(event.LeftOnRequest)
		sarama.hangsUp()
		b := s.process().join("b")
		b.fetch(6, 6)
		s.wait(time.Second)
		b.fetch(0, 4)
		s.want("redelivered rewind 0-3 inferred")
	})
}

func TestReadersThatShareAConnectionStillDoIfARestartEndsTheirMembership(t *testing.T) {
	playScript(t, 10, func(s *script) {
		sarama := s.startsAnnounced()
		sarama.startsPlainConsumer()
		sarama.commits(6)
		s.restart()
		sarama.fetcher = s.connect()
		sarama.join("b").announces()
		sarama.fetch(6, 8)
		sarama.commits(8)
		s.wait(time.Second)
		for _, from := range []int64{6, 8, 8} {
			sarama.fetch(from, from+2)
		}
		s.want()
	})
}

// A group that stopped reading and committed what the plain consumer got would send the same requests.
func TestAPlainConsumerThatStopsLeavesNoDoubtAboutTheGroup(t *testing.T) {
	playScript(t, 8, func(s *script) {
		sarama := s.startsAnnounced()
		sarama.startsPlainConsumer()
		sarama.fetch(6, 8)
		sarama.commits(8)
		sarama.leaves(event.LeftOnRequest)
		s.want()
	})
}
