package differential

import (
	"encoding/binary"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

var connectionScripts = []func(*session){apiVersions, unservedVersions, damagedFrames, acksZero, pipelining}

func askVersions() *kmsg.ApiVersionsRequest {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "differential", "1.0"
	return request
}

func apiVersions(s *session) {
	s.EachVersion(kmsg.ApiVersions, func(int16) { s.Must(askVersions()) })

	s.Case("a version from the future, then a served one")
	s.At(kmsg.ApiVersions, 99, func() {
		s.Expect(kerr.UnsupportedVersion, askVersions())
		s.StartDamaged(askVersions(), func(frame []byte) []byte { return append(frame[:len(frame)-8], 0xFF, 0xFF) }).Await()
	})
	s.Must(askVersions(), probe.Only("ErrorCode"))

	for _, name := range []string{"", "two words", "-dash"} {
		s.Case("client software named %q", name)
		s.Send(edited(askVersions(), func(r *kmsg.ApiVersionsRequest) { r.ClientSoftwareName = name }))
	}
}

func unservedVersions(s *session) {
	p := newPartition(s, "t")
	for _, unserved := range []struct {
		request kmsg.Request
		version int16
	}{
		{produce(p, plain(s, "x")), 0}, {produce(p, plain(s, "x")), 2}, {produce(p, plain(s, "x")), 99},
		{fetch(p.from(0)), 3}, {listOffsets(p, latest, readUncommitted), 0}, {metadata(), 99}, {metadata(), -1},
		{createTopics(s.Name("old"), 1), 1}, {kmsg.NewPtrLeaderAndISRRequest(), 0}, {kmsg.NewPtrBrokerHeartbeatRequest(), 0},
	} {
		s.At(kmsg.Key(unserved.request.Key()), unserved.version, func() { s.Send(unserved.request) })
	}
	s.Must(listOffsets(p, latest, readUncommitted))
}

func damagedFrames(s *session) {
	p := newPartition(s, "t")
	for _, damage := range []struct {
		name  string
		apply func(frame []byte) []byte
	}{
		{"unknown key", func(frame []byte) []byte { return append([]byte{0x7F, 0x00}, frame[2:]...) }},
		{"empty frame", func([]byte) []byte { return nil }},
		{"half a header", func(frame []byte) []byte { return frame[:5] }},
		{"half a body", func(frame []byte) []byte { return frame[:len(frame)-10] }},
		{"bytes after the body", func(frame []byte) []byte { return append(frame, 1, 2, 3) }},
	} {
		s.Case("%s", damage.name)
		s.At(kmsg.ListOffsets, 5, func() { s.StartDamaged(listOffsets(p, latest, readUncommitted), damage.apply).Await() })
		s.StartDamaged(listOffsets(p, latest, readUncommitted), damage.apply).Await()
	}

	s.Case("an unknown tagged field")
	s.Must(edited(metadata(p.name), func(r *kmsg.MetadataRequest) { r.UnknownTags.Set(77, []byte("later")) }))

	for _, size := range []uint32{104857601, math.MaxUint32} {
		s.Case("a frame of %d bytes", size)
		s.WriteBytes(binary.BigEndian.AppendUint32(nil, size))
		s.Send(metadata())
	}
}

func acksZero(s *session) {
	p := newPartition(s, "t")
	s.EachVersion(kmsg.Produce, func(version int16) {
		if version < firstProduceVersion {
			return
		}
		s.Case("only the next request is answered")
		s.Start(withAcks(0, produce(p, plain(s, "x"))))
		s.Must(metadata())

		s.Case("a failed write closes the connection")
		s.Start(withAcks(0, produce(p.at(9), plain(s, "x")))).Await()
	})
	s.Must(produce(p, plain(s, "last")))
}

func pipelining(s *session) {
	p := newPartition(s, "t")
	var pending []*probe.Pending
	for _, value := range []string{"a", "b", "c"} {
		pending = append(pending,
			s.Start(produce(p, plain(s, value))), s.Start(produce(p.at(1), plain(s, value))),
			s.Start(listOffsets(p, latest, readUncommitted)), s.Start(fetch(p.from(0))))
	}
	for _, request := range pending {
		request.Await()
	}
}
