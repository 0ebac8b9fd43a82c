package differential

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var offsetScripts = []func(*session){offsetCommitVersions, offsetFetchVersions, offsetDelete, offsetsOfDeletedTopic}

func annotated(leaderEpoch int32, metadata *string, request *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitRequest {
	request.Topics[0].Partitions[0].LeaderEpoch, request.Topics[0].Partitions[0].Metadata = leaderEpoch, metadata
	return request
}

func offsetCommitVersions(s *session) {
	t := newTopic(s, "t", 2)
	p := t.at(0)
	a := newMember(s, "live", "a")
	formGroup(s, a)
	s.EachVersion(kmsg.OffsetCommit, func(version int16) {
		group := s.Name(versioned("g", version))
		s.Case("from outside a group")
		s.Send(commit(group, t.at(2).from(1), missingTopic(s).at(0).from(1)))
		s.Send(describeGroups(group))
		for _, request := range []*kmsg.OffsetCommitRequest{
			commit(group, p.from(1000), t.at(1).from(-5), t.at(-1).from(1), missingTopic(s).at(0).from(1)),
			annotated(3, new("note"), commit(group, p.from(2))),
			annotated(-1, new(strings.Repeat("é", 4096)), commit(group, p.from(3))),
			annotated(-1, new(strings.Repeat("x", 4097)), commit(group, p.from(4), t.at(1).from(4))),
			commit(group, p.from(5), p.from(6)),
			commit(group),
		} {
			s.Send(request)
			s.Must(committed(group))
		}
		s.Case("from a member")
		a.Must(a.commit(p.from(7)))
		a.Expect(kerr.UnknownMemberID, commit(a.group, p.from(8)))
		for _, impostor := range impostors(s, a)[:6] {
			a.Send(impostor.commit(p.from(9), t.at(2).from(9)))
		}
		s.Must(committed(a.group))
	})
}

func offsetFetchVersions(s *session) {
	t, group := newTopic(s, "t", 3), s.Name("g")
	s.Must(annotated(3, new("note"), commit(group, t.at(0).from(5), t.at(1).from(6))))
	s.EachVersion(kmsg.OffsetFetch, func(version int16) {
		s.Send(committed(group, t.at(0), t.at(1), t.at(2), t.at(3), missingTopic(s).at(0)))
		s.Send(stable(committed(s.Name("missing"), t.at(0), missingTopic(s).at(0))))
		s.Send(committed(group, t.at(0), t.at(0)))
		s.Send(edited(committed(group), func(r *kmsg.OffsetFetchRequest) {
			r.Topics, r.Groups[0].Topics = []kmsg.OffsetFetchRequestTopic{}, []kmsg.OffsetFetchRequestGroupTopic{}
		}))
		if version >= 2 {
			s.Must(committed(group))
			s.Must(committed(s.Name("missing")))
		}
		if version >= 8 {
			s.Must(edited(committed(group, t.at(0)), func(r *kmsg.OffsetFetchRequest) {
				r.Groups[0].MemberID, r.Groups[0].MemberEpoch = new("stranger"), 4
				r.Groups = append(r.Groups, committed(s.Name("missing"), t.at(1)).Groups...)
			}))
			s.Must(&kmsg.OffsetFetchRequest{})
		}
	})
}

func offsetDelete(s *session) {
	read, idle := newTopic(s, "read", 2), newTopic(s, "idle", 2)
	a, worker := newMember(s, "g", "a", read.name), newMember(s, "workers", "worker")
	worker.protocolType = "connect"
	formGroup(s, a)
	formGroup(s, worker)
	a.Must(a.commit(read.at(0).from(1), idle.at(0).from(2)))
	s.EachVersion(kmsg.OffsetDelete, func(int16) {
		s.Expect(kerr.GroupSubscribedToTopic, deleteOffsets(a.group, read.at(0), read.at(1), idle.at(0), idle.at(1), idle.at(2), missingTopic(s).at(0)))
		s.Must(committed(a.group))
		s.Expect(kerr.NonEmptyGroup, deleteOffsets(worker.group, idle.at(0)))
		s.Expect(kerr.GroupIDNotFound, deleteOffsets(s.Name("missing"), idle.at(0), idle.at(2)))
		s.Send(deleteOffsets("", idle.at(0)))
		s.Send(deleteOffsets(a.group))
	})
	s.Case("once the group is empty")
	a.Must(a.leave())
	s.Must(deleteOffsets(a.group, read.at(0)))
	s.Must(committed(a.group))
	s.Must(describeGroups(a.group))
}

func offsetsOfDeletedTopic(s *session) {
	p, kept, group := newPartition(s, "t"), newPartition(s, "kept"), s.Name("g")
	s.Must(commit(group, p.from(5), kept.from(6)))
	s.Must(deleteTopics(p.name))
	again := newPartition(s, "t")
	s.Send(commit(group, p.from(7)))
	s.Send(committed(group, p, again))
	s.Pin(kmsg.OffsetFetch, 9)
	s.Must(committed(group, again))
	s.Must(committed(group))
}
