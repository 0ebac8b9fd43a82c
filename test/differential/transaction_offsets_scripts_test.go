package differential

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var transactionOffsetScripts = []func(*session){addOffsetsVersions, transactionalCommitVersions, pendingOffsets, transactionalCommitByConsumer}

func addOffsetsVersions(s *session) {
	s.EachVersion(kmsg.AddOffsetsToTxn, func(version int16) {
		writer := veteran(s, versioned("p", version))
		for _, impostor := range append(writer.impostors(s), producer{"", writer.id, writer.epoch}) {
			s.Send(impostor.addOffsets(s.Name("g")))
		}
		s.Must(writer.addOffsets(s.Name("g")))
		s.Send(writer.addOffsets(""))
		writer.describe(s)
	})
}

func transactionalCommitVersions(s *session) {
	t, a := newTopic(s, "t", 2), newMember(s, "live", "a").static("a")
	p := t.at(0)
	formGroup(s, a)
	s.EachVersion(kmsg.TxnOffsetCommit, func(version int16) {
		writer, group := veteran(s, versioned("p", version)), s.Name(versioned("g", version))
		s.Case("before the group is enrolled")
		s.Send(writer.commitOffsets(commit(group, p.from(1))))
		s.Case("enrolled")
		s.Must(writer.addOffsets(group))
		for _, impostor := range writer.impostors(s) {
			s.Send(impostor.commitOffsets(commit(group, p.from(2))))
		}
		s.Send(writer.commitOffsets(annotated(3, new("note"), commit(group, p.from(3), t.at(2).from(3), missingTopic(s).at(0).from(3)))))
		s.Send(writer.commitOffsets(annotated(-1, new(strings.Repeat("x", 4097)), commit(group, t.at(1).from(4)))))
		s.Case("for a live group")
		s.Must(writer.addOffsets(a.group))
		s.Must(writer.addOffsets(s.Name("no-such-group")))
		s.Must(writer.commitOffsets(commit(a.group, p.from(5))))
		for _, impostor := range impostors(s, a)[:6] {
			s.Send(writer.commitOffsets(impostor.commit(p.from(6))))
		}
		s.Must(writer.commitOffsets(a.commit(p.from(7))))
		writer.finish(s, commits)
		s.Must(stable(committed(group)))
		s.Must(stable(committed(a.group)))
	})
}

func pendingOffsets(s *session) {
	t, group, writer := newTopic(s, "t", 3), s.Name("g"), newProducer(s, "p")
	s.Must(commit(group, t.at(0).from(5), t.at(2).from(5)))
	show := func() {
		s.Send(stable(committed(group, t.at(0), t.at(1), t.at(2))))
		s.Send(stable(committed(group)))
		s.Must(committed(group))
	}
	for _, outcome := range []bool{aborts, commits} {
		s.Must(writer.commitOffsets(commit(group, t.at(0).from(9), t.at(1).from(9))))
		show()
		s.At(kmsg.OffsetFetch, 7, func() { s.Expect(kerr.UnstableOffsetCommit, stable(committed(group, t.at(0)))) })
		writer.finish(s, outcome)
		show()
	}

	s.Case("a later plain commit wins")
	s.Must(writer.commitOffsets(commit(group, t.at(0).from(20), t.at(1).from(20))))
	s.Must(commit(group, t.at(0).from(15)))
	writer.finish(s, commits)
	show()

	s.Case("deleted while pending")
	s.Must(writer.commitOffsets(commit(group, t.at(0).from(30), t.at(1).from(30))))
	s.Must(deleteOffsets(group, t.at(0)))
	show()
	s.Must(deleteGroups(group))
	writer.finish(s, commits)
	show()
}

func transactionalCommitByConsumer(s *session) {
	t, writer := newTopic(s, "t", 2), newProducer(s, "p")
	a, b := newConsumer(s, "g", "a", t), newConsumer(s, "g", "b", t)
	a.send(a.joinRequest())
	b.send(b.joinRequest())
	reconcile([]*consumer{a, b})
	for _, version := range []int16{5, s.Version(kmsg.TxnOffsetCommit)} {
		s.Pin(kmsg.TxnOffsetCommit, version)
		for _, epoch := range []int32{-1, a.epoch - 1, a.epoch, a.epoch + 1} {
			s.Send(writer.commitOffsets(a.commit(epoch, t.at(0).from(1))))
			s.Send(writer.commitOffsets(a.commit(epoch, t.at(1).from(1))))
		}
		s.Send(writer.commitOffsets(newConsumer(s, "g", "stranger").commit(a.epoch, t.at(0).from(1))))
		s.Send(writer.commitOffsets(commit(a.group, t.at(0).from(1))))
	}
}
