package proxy

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/test/fixture"
)

// page is get for one of the console's, which must be whole, and show no address of the cluster's.
func (s *scene) page(route string, into any) {
	s.t.Helper()
	text := s.get(route, into)
	if strings.Contains(text, `"problems":[{`) {
		s.t.Errorf("%s has problems: %s", route, text)
	}
	if _, port, _ := net.SplitHostPort(s.direct.Addr()); strings.Contains(text, "127.0.0.1:"+port) {
		s.t.Errorf("%s shows the cluster's address: %s", route, text)
	}
}

func TestTheConsoleShowsTheCluster(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	type node struct {
		Address string
		Up      bool
	}
	var cluster struct {
		Bootstrap string
		Nodes     []node
	}
	s.page("cluster", &cluster)
	expectEqual(t, "the bootstrap address", cluster.Bootstrap, s.Addr())
	expectEqual(t, "the nodes", cluster.Nodes, []node{{s.Addr(), true}})

	type setting struct{ Name, Value string }
	var settings struct{ Configs []setting }
	s.page("nodes/1/configs", &settings)
	if !slices.Contains(settings.Configs, setting{"process.roles", "broker,controller"}) {
		t.Errorf("the node's settings lack its roles: %v", settings.Configs)
	}
}

func TestTheConsoleShowsATopicAndItsGroup(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.direct.Write(s.topic, "foo", "bar", "baz")
	member := s.member()
	fixture.Must(t, member.CommitRecords(fixture.Context(t), s.poll(member, 0, 1, 2)[0]))

	type topicRow struct {
		Name    string
		Offsets int64
	}
	var topics struct{ Topics []topicRow }
	s.page("topics?search="+s.topic, &topics)
	expectEqual(t, "the topics", topics.Topics, []topicRow{{s.topic, 3}})

	type partitionRow struct {
		Leader        int32
		HighWatermark int64 `json:"high_watermark"`
	}
	var topic struct{ Partitions []partitionRow }
	s.page("topics/"+s.topic, &topic)
	expectEqual(t, "the partitions", topic.Partitions, []partitionRow{{1, 3}})

	for route, want := range map[string][]string{"records?filter=baz": {"2:baz"}, "partitions/0/records?offset=1": {"1:bar", "2:baz"}} {
		var page struct {
			Records []struct {
				Offset int64
				Value  struct{ Text string }
			}
		}
		s.page("topics/"+s.topic+"/"+route, &page)
		var got []string
		for _, record := range page.Records {
			got = append(got, fmt.Sprint(record.Offset, ":", record.Value.Text))
		}
		expectEqual(t, route, got, want)
	}

	type groupRow struct {
		ID, State string
		Members   int `json:"member_count"`
		Lag       int64
	}
	var groups struct{ Groups []groupRow }
	s.page("groups?search="+s.group, &groups)
	expectEqual(t, "the groups", groups.Groups, []groupRow{{s.group, "Stable", 1, 2}})

	type offsetRow struct{ Offset, Lag int64 }
	var group struct{ Offsets []offsetRow }
	s.page("group?id="+s.group, &group)
	expectEqual(t, "the group's offsets", group.Offsets, []offsetRow{{1, 2}})
}

func TestTheConsoleShowsAnOpenTransaction(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	id := fixture.Name("transaction")
	producer := s.client(kgo.TransactionalID(id))
	fixture.Must(t, producer.BeginTransaction())
	fixture.Must(t, producer.ProduceSync(fixture.Context(t), &kgo.Record{Topic: s.topic}).FirstErr())

	type row struct {
		ID    string `json:"transactional_id"`
		State string
	}
	var page struct{ Transactions []row }
	s.page("transactions?limit=500", &page)
	if !slices.Contains(page.Transactions, row{id, "Ongoing"}) {
		t.Errorf("%s is not among the open transactions: %v", id, page.Transactions)
	}
	fixture.Must(t, producer.EndTransaction(fixture.Context(t), kgo.TryAbort))
}
