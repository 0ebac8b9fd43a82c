package httpapi_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/internal/console"
	"github.com/weirmq/weir/weirtest"
)

func TestTopicsAreListedInPagesWithTheirPartitionsAndSettings(t *testing.T) {
	s, b := newSite(t, weirtest.WithTopic("Orders", 1000), weirtest.WithConfiguredTopic("orders-dead", 1, map[string]string{"retention.ms": "60000"}), weirtest.WithTopic("users", 1))
	b.SeedRecords("Orders", weirtest.Record{Partition: 999, Value: []byte("a")}, weirtest.Record{Partition: 3, Value: []byte("b")})
	s.commit("g", "users", 0, 0)
	for query, want := range map[string][]string{
		"": {"Orders", "orders-dead", "users"}, "search=ORD&skip=1": {"orders-dead"}, "internal=true&limit=2": {"Orders", "__consumer_offsets"}, "skip=7": nil,
	} {
		var names []string
		for _, topic := range get[console.TopicList](s, "/topics?%s", query).Topics {
			names = append(names, topic.Name)
		}
		s.want(query, names, want)
	}
	s.want("a first page", len(get[console.Topic](s, "/topics/Orders").Partitions), console.DefaultLimit)
	topic, one := get[console.Topic](s, "/topics/Orders?skip=999"), new(int64(1))
	s.want("the sums", []any{topic.Topic.PartitionCount, *topic.Topic.Offsets}, []any{1000, int64(2)})
	s.want("the last page", topic.Partitions, []console.Partition{{
		Partition: 999, Leader: new(int32(1)), Replicas: []int32{1}, InSyncReplicas: []int32{1},
		StartOffset: new(int64), LastStableOffset: one, HighWatermark: one, SizeBytes: new(*topic.Topic.SizeBytes / 2),
	}})
	configs := get[console.ConfigList](s, "/topics/orders-dead/configs").Configs
	retention := configs[slices.IndexFunc(configs, func(c console.Config) bool { return c.Name == "retention.ms" })]
	s.want("retention.ms", []string{*retention.Value, retention.Source}, []string{"60000", "DYNAMIC_TOPIC_CONFIG"})
	s.want("the address to begin with", get[object](s, "/cluster")["bootstrap"], s.kafka)
}

func TestBrowsingChangesNothing(t *testing.T) {
	s, b := newSite(t, weirtest.WithTopic("t", 1))
	s.refused(http.MethodGet, "/group?id=g", "", http.StatusNotFound, `no group "g"`)
	for _, path := range []string{"", "/configs", "/records", "/partitions/0/records", "/partitions/0/records/0", "/partitions/0/readers"} {
		s.refused(http.MethodGet, "/topics/typo"+path, "", http.StatusNotFound, `no topic "typo"`)
		s.refused(http.MethodGet, "/topics/not%20legal"+path, "", http.StatusNotFound, `no topic "not legal"`)
	}
	for _, path := range []string{"/cluster", "/groups", "/transactions", "/audit", "/topics/t/partitions/0/readers"} {
		get[object](s, "%s", path)
	}
	s.want("the topics", get[console.TopicList](s, "/topics?internal=true").Total, 1)

	s.check(s.begin("x", "t", "undone").EndTransaction(t.Context(), kgo.TryAbort))
	fired := b.Inject(weirtest.Rule{Action: weirtest.DropRequest, API: "Fetch"})
	s.await("the abort", func() bool {
		return slices.Equal(brief(get[console.RecordPage](s, firstPartition).Records), []string{"0 undone aborted", "1 abort"})
	})
	s.want("faults and findings", []int{fired(), len(b.Findings())}, []int{0, 0})
}

func TestABadParameterIsNamed(t *testing.T) {
	s, _ := newSite(t, weirtest.WithTopic("t", 1))
	for path, text := range map[string]string{
		"/topics?limit=501":                   "limit must be a whole number from 1 to 500",
		"/topics?limit=0":                     "limit",
		"/topics?skip=-1":                     "skip",
		"/topics?internal=yes":                "true or false",
		"/groups?type=streams":                "classic, consumer, share",
		"/group":                              "?id=",
		"/audit?kind=lost":                    "no kind of finding",
		"/nodes/one/configs":                  "the node must be",
		"/topics/t/partitions/x/records":      "the partition must be",
		firstPartition + "/-1":                "the offset must be",
		firstPartition + "?offset=":           "offset must be",
		firstPartition + "?time=yesterday":    "Unix milliseconds",
		firstPartition + "?time=-1":           "Unix milliseconds",
		firstPartition + "?offset=1&before=2": "only one of",
		firstPartition + "?filter=" + strings.Repeat("a", 1025): "1024 bytes",
	} {
		s.refused(http.MethodGet, path, "", http.StatusBadRequest, text)
	}
	s.refused(http.MethodGet, "/topics/t/partitions/1/records", "", http.StatusNotFound, `no partition 1 of topic "t"`)
	s.refused(http.MethodGet, "/nodes/9/configs", "", http.StatusNotFound, "no node 9")
}
