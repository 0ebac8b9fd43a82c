package httpapi_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/console"
	"github.com/weirmq/weir/weirtest"
)

func (s site) commit(group, topic string, partition int32, offset int64) {
	s.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, partition, offset, -1)
	s.check(kadm.NewClient(s.connect()).CommitAllOffsets(s.t.Context(), group, offsets))
}

// commitBackward has a member commit one offset of partition 0 and then a lower one, which is a finding.
func (s site) commitBackward(group, topic string, from, to int64) {
	s.t.Helper()
	member := s.connect(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())
	defer member.Close()
	s.poll(member, int(from))
	for _, offset := range []int64{from, to} {
		s.check(member.CommitRecords(s.t.Context(), &kgo.Record{Topic: topic, Offset: offset - 1, LeaderEpoch: -1}))
	}
}

func TestGroupsOfBothProtocolsShowMembersOffsetsAndLag(t *testing.T) {
	s, b := newSite(t, weirtest.WithTopic("t", 2))
	b.Seed("t", "a", "b", "c")
	for groupType, option := range map[string]kgo.Opt{"classic": kgo.Balancers(kgo.RangeBalancer()), "consumer": kgo.ServerSideBalancer()} {
		member := s.connect(kgo.ConsumerGroup(groupType), kgo.ConsumeTopics("t"), kgo.ClientID("app"), kgo.DisableAutoCommit(), option)
		s.check(member.CommitRecords(t.Context(), s.poll(member, 1)...))
		b.WaitStable(groupType, 1)
		id, _ := member.GroupMetadata()
		g, owner := get[console.Group](s, "/group?id=%s", groupType), &console.Owner{MemberID: id, ClientID: "app"}
		s.want("the group", g.Group, console.GroupSummary{ID: groupType, Type: groupType, State: "Stable", Coordinator: 1, MemberCount: 1, Topics: []string{"t"}, Lag: new(int64(2))})
		s.want("its members", g.Members, []console.Member{{ID: id, ClientID: "app", Host: "127.0.0.1", Assignment: []console.TopicPartitions{{Topic: "t", Partitions: []int32{0, 1}}}}})
		s.want("its offsets", g.Offsets, []console.GroupOffset{
			{Topic: "t", Offset: new(int64(1)), HighWatermark: new(int64(3)), Lag: new(int64(2)), Owner: owner, OwnerCount: 1},
			{Topic: "t", Partition: 1, HighWatermark: new(int64(0)), Owner: owner, OwnerCount: 1},
		})
		s.want("its row in the list", get[console.GroupList](s, "/groups?type=%s,share", groupType).Groups, []console.GroupSummary{g.Group})
	}
	s.want("the readers", get[console.ReaderList](s, "/topics/t/partitions/0/readers").Readers, []console.Reader{
		{Group: "classic", Type: "classic", Offset: 1, Lag: new(int64(2))}, {Group: "consumer", Type: "consumer", Offset: 1, Lag: new(int64(2))},
	})
	s.want("the readers of the other partition", len(get[console.ReaderList](s, "/topics/t/partitions/1/readers").Readers), 0)
}

func TestAGroupOfAnyNameCanBeOpened(t *testing.T) {
	s, _ := newSite(t, weirtest.WithTopic("t", 1))
	for _, id := range []string{"..", "a/b?c#d%20 &+", "<b>é</b>"} {
		s.commit(id, "t", 0, 0)
		s.want("the id", get[console.Group](s, "/group?id=%s", url.QueryEscape(id)).Group.ID, id)
	}
	list := get[console.GroupList](s, "/groups?search=B&skip=1&limit=1")
	s.want("a page of a search", []any{list.Total, list.Groups[0].ID}, []any{2, "a/b?c#d%20 &+"})
	s.refused(http.MethodGet, "/group?id=nobody", "", http.StatusNotFound, `no group "nobody"`)
	s.refused(http.MethodGet, "/group?id=", "", http.StatusNotFound, `no group ""`)
}

func TestAShareGroupShowsEachRecordsState(t *testing.T) {
	s, b := newSite(t, weirtest.WithTopic("t", 1))
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "workers",
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}
	_, err := request.RequestWith(t.Context(), s.connect())
	s.check(err)
	b.Seed("t", "a", "b", "c", "d")
	member := s.connect(kgo.ShareGroup("workers"), kgo.ConsumeTopics("t"))
	records := member.PollFetches(t.Context()).Records()
	s.want("the records polled", len(records), 4)
	records[0].Ack(kgo.AckAccept)
	records[2].Ack(kgo.AckAccept)
	records[3].Ack(kgo.AckReject)
	s.check(member.FlushAcks(t.Context()))

	g := get[console.Group](s, "/group?id=workers")
	var states []string
	for _, r := range g.Offsets[0].Window.Ranges {
		states = append(states, fmt.Sprint(r.FirstOffset, r.LastOffset, " ", r.State, " ", r.MemberID == g.Members[0].ID))
	}
	s.want("the states", states, []string{"1 1 acquired true", "2 2 acknowledged false", "3 3 archived false"})
	s.want("the type, start and lag", []any{g.Group.Type, *g.Offsets[0].Offset, *g.Group.Lag}, []any{"share", int64(1), int64(1)})
	s.want("the window on the partition", get[console.ReaderList](s, "/topics/t/partitions/0/readers").Readers[0].Window, g.Offsets[0].Window)
	s.want("consumer groups", get[console.GroupList](s, "/groups?type=classic,consumer").Total, 0)

	finding := get[console.FindingList](s, "/audit?kind=archived").Findings[0]
	s.want("the finding", []any{finding.FirstOffset, finding.Scenario}, []any{int64(3), "share-accept-release-reject"})
}

func TestOnlyOpenTransactionsAreListedOldestFirst(t *testing.T) {
	s, b := newSite(t, weirtest.WithTopic("t", 1))
	s.begin("older", "t", "a")
	b.Advance(time.Second)
	s.begin("newer", "t", "b")
	s.check(s.begin("done", "t", "c").EndTransaction(t.Context(), kgo.TryCommit))
	var list console.TransactionList
	s.await("the commit", func() bool {
		list = get[console.TransactionList](s, "/transactions")
		return list.Total == 2
	})
	first := list.Transactions[0]
	s.want("the order", []string{first.TransactionalID, list.Transactions[1].TransactionalID}, []string{"older", "newer"})
	s.want("the first", []any{first.State, first.TimeoutMillis, first.Topics}, []any{"Ongoing", int32(600_000), []console.TopicPartitions{{Topic: "t", Partitions: []int32{0}}}})
	partition := get[console.Topic](s, "/topics/t").Partitions[0]
	s.want("the last stable offset and the high watermark", []int64{*partition.LastStableOffset, *partition.HighWatermark}, []int64{0, 4})
}

func TestFindingsAreChosenByPlaceAndPagedFromTheLast(t *testing.T) {
	s, b := newSite(t, weirtest.WithTopic("t", 2))
	b.Seed("t", strings.Split("abcdefghi", "")...)
	for i, group := range []string{"a", "b", "c"} {
		s.commitBackward(group, "t", int64(3*i+3), int64(3*i))
	}
	for query, want := range map[string]string{
		"": "abc of 3", "limit=2": "bc of 3", "skip=2&limit=2": "a of 3", "skip=9": " of 3", "offset=3&before=6": "b of 1", "offset=2&before=7": "abc of 3",
		"partition=1": " of 0", "kind=redelivered": " of 0", "group=c&topic=t&partition=0&kind=at-risk": "c of 1",
	} {
		list, got := get[console.FindingList](s, "/audit?%s", query), ""
		for _, finding := range list.Findings {
			got += finding.Group
		}
		s.want(query, fmt.Sprint(got, " of ", list.Total), want)
	}
}
