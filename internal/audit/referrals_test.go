package audit_test

import (
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// atFollower returns the same process, with its connection to a follower.
func (p *process) atFollower() *process {
	p.lastID++
	return &process{script: p.script, member: p.member, fetcher: p.fetcher.AtFollower(p.lastID)}
}

func (p *process) isReferred(offset int64) {
	p.emit(event.Referred{Client: p.fetcher, Partition: orders, Offset: offset})
}

func TestAReaderIsFollowedBetweenReplicas(t *testing.T) {
	playScript(t, 8, func(s *script) {
		atLeader := s.readsFromStart(2)
		atFollower := atLeader.atFollower()
		s.wait(time.Second)
		atLeader.isReferred(2)
		atFollower.fetch(2, 4)
		atLeader.commits(4)
		s.wait(time.Second)
		atLeader.fetch(4, 6) // the follower has fallen behind
		s.wait(time.Second)
		atLeader.fetch(7, 8)
		s.want("skipped seek 6-6")
	})
}

func TestAReaderThatIsSlowToReturnToItsFollowerHasNoNamesake(t *testing.T) {
	playScript(t, 8, func(s *script) {
		atLeader := s.readsFromStart(2)
		atFollower := atLeader.atFollower()
		s.wait(time.Second)
		atLeader.isReferred(2)
		atFollower.fetch(2, 3)
		s.wait(time.Second)
		atLeader.fetch(3, 4)
		s.wait(time.Second)
		atLeader.isReferred(4)
		s.wait(6 * time.Second)
		atFollower.fetch(4, 6)
		atLeader.commits(6)
		s.wait(time.Second)
		atFollower.fetch(7, 8)
		s.want("skipped seek 6-6")
	})
}

func TestANamesakeThatStartsAtTheLeaderIsNoCertainOwner(t *testing.T) {
	playScript(t, 8, func(s *script) {
		owner := s.readsFromStart(2)
		atFollower := owner.atFollower()
		s.wait(time.Second)
		owner.isReferred(2)
		atFollower.fetch(2, 4)
		s.wait(time.Second)
		namesake := s.process()
		namesake.fetch(4, 4)
		s.wait(time.Second)
		atFollower.fetch(4, 6)
		namesake.fetch(7, 8)
		s.want("skipped seek 4-6 inferred")
	})
}

func TestTwoReadersShareAConnectionToAFollower(t *testing.T) {
	playScript(t, 8, func(s *script) {
		sarama := s.process().join("a")
		atFollower := sarama.atFollower()
		startReader := func() {
			sarama.listLatest()
			sarama.listEarliest()
			sarama.isReferred(0)
		}
		startReader()
		atFollower.fetch(0, 4)
		sarama.commits(4)
		s.wait(time.Second)
		startReader() // a plain consumer of the same client
		for _, from := range []int64{0, 4, 2, 6, 4, 6} {
			atFollower.fetch(from, from+2)
		}
		sarama.commits(8)
		s.want()
	})
}
