package differential

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
	"github.com/weirmq/weir/test/kafka"
)

// Weir is killed and Kafka stopped cleanly, so Weir must keep through a crash all
// that Kafka keeps at its best. This needs a Kafka of its own.
func TestAcrossRestart(t *testing.T) {
	t.Parallel()
	reference := restartableKafka(t)
	var candidate *probe.Broker
	if *itself {
		candidate = restartableKafka(t)
	} else {
		server := startWeir(t)
		candidate = open(t, server.Addr())
		candidate.Restart = func() error { server.Restart(); return nil }
	}
	run := newComparison(reference, candidate)
	if problem := run.play(t, probe.Script{Name: "restart", Run: restart}); problem != "" {
		t.Error(problem)
	} else if !*itself {
		run.checkDeliberateShown(t, true)
	}
}

func restartableKafka(t *testing.T) *probe.Broker {
	t.Helper()
	server := kafka.NewPrivate(t)
	broker := openKafka(t, server.Addr())
	broker.Restart = func() error { return server.Restart(t.Context()) }
	return broker
}

// restart shares one restart between its parts. Each sets something up, and
// returns what to check afterwards.
func restart(s *session) {
	var checks []func()
	parts := []func(*session) func(){keptSequences, keptTransaction, keptDeletions, keptConfigs, keptGroups, keptShareState, keptEpochs}
	for _, part := range parts {
		s.Case("%s, before", nameOf(part))
		checks = append(checks, part(s))
	}
	s.Restart()
	for i, check := range checks {
		s.Case("%s, after", nameOf(parts[i]))
		check()
	}
}

// risenEpochs are left out: how far a restart raises them is the broker's own affair.
var risenEpochs = probe.Ignoring("(Leader|Coordinator)Epoch$")

func keptSequences(s *session) func() {
	p, writer := newPartition(s, "sequences"), newIdempotentProducer(s)
	writeAll := func() {
		for sequence := range int32(5) {
			s.Send(writer.write(s, p, sequence, "x"))
		}
	}
	writeAll()
	return func() {
		writeAll()
		s.Must(fetch(p.from(0)))
		s.Expect(kerr.OutOfOrderSequenceNumber, writer.write(s, p, 7, "x"))
		newIdempotentProducer(s)
	}
}

func keptTransaction(s *session) func() {
	p, group, writer := newPartition(s, "transaction"), s.Name("pipeline"), newProducer(s, "p")
	s.Must(writer.write(s, p, 0, "aborted"))
	writer.finish(s, aborts)
	s.Must(writer.write(s, p, 0, "open"))
	s.Must(writer.commitOffsets(commit(s.Name("pending"), p.from(1))))
	return func() {
		s.Must(fetchCommitted(p.from(0)))
		s.Expect(kerr.UnstableOffsetCommit, stable(committed(s.Name("pending"), p)))
		s.Must(writer.commitOffsets(commit(group, p.from(9))))
		writer.finish(s, commits)
		s.Must(fetchCommitted(p.from(0)), risenEpochs, probe.Ignoring(`\[3\]\.Records`))
		s.Must(stable(committed(group)))
		s.Must(stable(committed(s.Name("pending"))))
	}
}

func keptDeletions(s *session) func() {
	old, trimmed := newPartition(s, "again", "retention.ms=-1"), newTopic(s, "trimmed", 2)
	fill(s, old, threePairs...)
	fill(s, trimmed.at(0), threePairs...)
	kept, deleted := s.Name("kept"), s.Name("deleted")
	s.Must(commit(kept, old.from(4), trimmed.at(0).from(4), trimmed.at(1).from(4)))
	s.Must(commit(deleted, trimmed.at(0).from(5)))
	s.Must(deleteTopics(old.name))
	s.Must(deleteRecords(trimmed.at(0), 3))
	s.Must(deleteOffsets(kept, trimmed.at(1)))
	s.Must(deleteGroups(deleted))
	again := newPartition(s, "again")
	fill(s, again, []string{"new"})
	s.Must(commit(deleted, trimmed.at(1).from(6)))
	return func() {
		s.Must(metadata(again.name, trimmed.name), risenEpochs)
		s.Must(fetch(again.from(0), trimmed.at(0).from(3)))
		s.Must(describeConfigs(topicResource, again.name, "retention.ms"))
		s.Must(committed(kept))
		s.Must(committed(deleted))
	}
}

func keptConfigs(s *session) func() {
	const key = "log.retention.bytes"
	t := newTopic(s, "configured", 1, "segment.ms=90000")
	s.Must(setConfigs(brokerResource, "", key+"=2000000000"))
	s.Must(setConfigs(brokerResource, "1", key+"=1000000000"))
	s.Must(setConfigs(groupResource, s.Name("configured"), "consumer.session.timeout.ms=50000"))
	show := func() {
		s.Must(describeConfigs(brokerResource, "", key))
		s.Must(inDetail(describeConfigs(brokerResource, "1", key)))
		s.Must(inDetail(describeConfigs(topicResource, t.name, "retention.bytes", "segment.ms")))
		s.Must(describeConfigs(groupResource, s.Name("configured"), "consumer.session.timeout.ms"))
	}
	show()
	return func() {
		show()
		s.Must(replaceConfigs(brokerResource, "1"))
		show()
	}
}

func keptGroups(s *session) func() {
	t := newTopic(s, "grouped", 2)
	a, b, c := newMember(s, "classic", "a"), newMember(s, "classic", "b").static("b"), newConsumer(s, "modern", "c", t)
	formGroup(s, a, b)
	c.send(c.joinRequest())
	s.Send(commit("", t.at(0).from(1))) // here, because no namespace can hold a group with no name
	return func() {
		s.Send(committed("", t.at(0)))
		s.Must(describeGroups(a.group))
		a.Must(a.heartbeat())
		b.Must(b.sync())
		s.Must(describeConsumerGroups(c.group))
		c.Must(c.owning())
	}
}

func keptShareState(s *session) func() {
	a := filledQueue(s, "queue")
	a.Must(a.take(6))
	a.Must(a.acknowledge(ack(0, 5, accept, release, reject, accept, release, release)))
	return func() {
		s.Must(shareOffsets(a.group), risenEpochs)
		s.Must(describeShareGroups(a.group), shareEpochs)
		a.Expect(kerr.ShareSessionNotFound, a.look())
		a.sessionEpoch = 0
		a.Must(a.take(6), risenEpochs)
	}
}

func keptEpochs(s *session) func() {
	p := newPartition(s, "epochs")
	fill(s, p, []string{"0", "1", "2", "3", "4"})
	return func() {
		fill(s, p, []string{"5", "6", "7", "8", "9"})
		current := s.Ask(metadata(p.name)).(*kmsg.MetadataResponse).Topics[0].Partitions[0].LeaderEpoch
		s.Note("the leader epoch rose", current > 0)
		s.Must(endOfEpoch(p, 0, current))
		s.Must(endOfEpoch(p, current, current), risenEpochs)
		s.Send(atLeaderEpoch(0, fetch(p.from(10))), risenEpochs)
		s.Must(deleteRecords(p, 7))
		s.Must(endOfEpoch(p, 0, -1))
	}
}
