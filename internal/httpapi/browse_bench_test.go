package httpapi_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/weirtest"
)

// fill writes records of about 100 bytes, a millisecond apart, to each partition in turn.
func (s site) fill(topic string, partitions, count int, first time.Time) {
	producer := s.connect(kgo.ProducerLinger(10*time.Millisecond), kgo.ProducerBatchMaxBytes(16<<10), kgo.ProducerBatchCompression(kgo.NoCompression()))
	var done kgo.FirstErrPromise
	for i := range count {
		producer.Produce(s.t.Context(), &kgo.Record{
			Topic: topic, Partition: int32(i % partitions), Timestamp: first.Add(time.Duration(i) * time.Millisecond), Key: fmt.Appendf(nil, "customer-%d", i%9973),
			Value: fmt.Appendf(nil, `{"order":%d,"status":"Paid","total":%d.50,"currency":"EUR","note":"Leave it at the door"}`, i, i%500),
		}, done.Promise())
	}
	s.check(done.Err())
}

// BenchmarkBrowse times the calls behind each page of the console, over HTTP, against a broker on disk.
func BenchmarkBrowse(b *testing.B) {
	s, _ := newSite(b, weirtest.WithDataDir(b.TempDir()), weirtest.WithTopic("long", 1), weirtest.WithTopic("wide", 1000))
	first := time.Now().Add(-time.Hour)
	s.fill("long", 1, 1_000_000, first)
	s.fill("wide", 1000, 100_000, first)
	var offsets kadm.Offsets
	for partition := range int32(1000) {
		offsets.AddOffset("wide", partition, 10, -1)
	}
	admin := kadm.NewClient(s.connect())
	for group := range 10 {
		s.check(admin.CommitAllOffsets(b.Context(), fmt.Sprint("g", group), offsets))
	}

	const long = "/topics/long/partitions/0/records"
	for _, c := range []struct{ name, path string }{
		{"million/tail", long},
		{"million/offset", long + "?offset=500000"},
		{"million/time", fmt.Sprint(long, "?time=", first.UnixMilli()+500_000)},
		{"million/filter-that-matches", long + "?filter=customer-42"},
		{"million/filter-that-does-not", long + "?filter=nowhere"},
		{"thousand/cluster", "/cluster"},
		{"thousand/topics", "/topics"},
		{"thousand/partitions", "/topics/wide?skip=500"},
		{"thousand/latest", "/topics/wide/records"},
		{"thousand/readers", "/topics/wide/partitions/500/readers"},
		{"thousand/groups", "/groups"},
		{"thousand/group", "/group?id=g0"},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := site{t: b, url: s.url}
			for b.Loop() {
				_, status, answer := s.exchange(http.MethodGet, c.path, "")
				if status != http.StatusOK {
					b.Fatalf("%d %s", status, answer)
				}
				b.ReportMetric(float64(len(answer))/1e3, "kB/answer")
			}
		})
	}
}
