package httpapi_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/internal/console"
	"github.com/weirmq/weir/weirtest"
)

const firstPartition = "/topics/t/partitions/0/records"

// pageThrough reads a whole partition in each direction, and counts the pages that the budget cut short.
func (s site) pageThrough(query string) (forward, backward []string, limited int) {
	s.t.Helper()
	forward, backward = []string{}, []string{}
	for from := int64(0); ; {
		page := get[console.RecordPage](s, "%s?%s&offset=%d", firstPartition, query, from)
		if forward = append(forward, brief(page.Records)...); page.ScanLimited {
			limited++
		}
		if page.NextOffset == page.HighWatermark {
			break
		} else if page.NextOffset <= from {
			s.t.Fatalf("no progress from %d: %+v", from, page)
		}
		from = page.NextOffset
	}
	for before := int64(1 << 40); ; {
		page := get[console.RecordPage](s, "%s?%s&before=%d", firstPartition, query, before)
		if backward = append(brief(page.Records), backward...); page.ScanLimited {
			limited++
		}
		if page.FromOffset == page.StartOffset {
			return forward, backward, limited
		} else if page.FromOffset >= before {
			s.t.Fatalf("no progress before %d: %+v", before, page)
		}
		before = page.FromOffset
	}
}

// writeAtRandom interleaves plain batches with three producers' transactions, and returns what a reader should be shown.
func writeAtRandom(s site, random *rand.Rand) (log []string) {
	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.ZstdCompression(), kgo.SnappyCompression()}
	clients, open := make([]*kgo.Client, len(codecs)), make([][]int, len(codecs))
	for i, codec := range codecs {
		options := []kgo.Opt{kgo.ProducerBatchCompression(codec), kgo.ProducerLinger(5 * time.Millisecond)}
		if i > 0 {
			options = append(options, kgo.TransactionalID(fmt.Sprint("x", i)), kgo.TransactionTimeout(10*time.Minute))
		}
		clients[i] = s.connect(options...)
	}
	for step := range 60 {
		i := random.IntN(len(clients))
		// The first transactional producer ends nothing in the second half, so others end above the last stable offset.
		if len(open[i]) > 0 && random.IntN(2) == 0 && (i > 1 || step < 30) {
			commit, outcome, marker := kgo.TryAbort, "aborted", "abort"
			if random.IntN(2) == 0 {
				commit, outcome, marker = kgo.TryCommit, "committed", "commit"
			}
			s.check(clients[i].EndTransaction(s.t.Context(), commit))
			for _, offset := range open[i] {
				log[offset] = strings.TrimSuffix(log[offset], "open") + outcome
			}
			log, open[i] = append(log, fmt.Sprint(len(log), " ", marker)), nil
			s.await("the marker", func() bool {
				return get[console.RecordPage](s, firstPartition+"?limit=1").HighWatermark == int64(len(log))
			})
			continue
		}
		if i > 0 && len(open[i]) == 0 {
			s.check(clients[i].BeginTransaction())
		}
		var records []*kgo.Record
		for range 1 + random.IntN(6) {
			value := strings.Repeat([]string{"Red", "green", "blue"}[random.IntN(3)], 20)
			line := fmt.Sprint(len(log), " ", value)
			if i > 0 {
				line, open[i] = line+" open", append(open[i], len(log))
			}
			log, records = append(log, line), append(records, &kgo.Record{Topic: "t", Value: []byte(value)})
		}
		s.produce(clients[i], records...)
	}
	return log
}

func TestPagesCoverALogOnceWithEachTransactionsOutcome(t *testing.T) {
	for seed := range uint64(3) {
		s, _ := newSite(t, weirtest.WithTopic("t", 1))
		random := rand.New(rand.NewPCG(seed, 0))
		log := writeAtRandom(s, random)
		start := random.Int64N(10)
		var cut kadm.Offsets
		cut.AddOffset("t", 0, start, -1)
		_, err := kadm.NewClient(s.connect()).DeleteRecords(t.Context(), cut)
		s.check(err)
		for _, filter := range []string{"", "rED", "purple"} {
			want := slices.DeleteFunc(slices.Clone(log[start:]), func(line string) bool { return !strings.Contains(strings.ToLower(line), strings.ToLower(filter)) })
			for _, limit := range []int{2 + random.IntN(8), 500} {
				query := fmt.Sprintf("filter=%s&limit=%d", filter, limit)
				forward, backward, _ := s.pageThrough(query)
				s.want(fmt.Sprintf("seed %d, %s, forward", seed, query), forward, want)
				s.want(fmt.Sprintf("seed %d, %s, backward", seed, query), backward, want)
			}
		}
		s.want("the tail", brief(get[console.RecordPage](s, firstPartition+"?limit=7").Records), log[len(log)-7:])
	}
}

func TestAFilterReadsABoundedStretchAndCanGoOn(t *testing.T) {
	s, _ := newSite(t, weirtest.WithTopic("t", 1))
	// Compressed, so that only counting what it inflates to can stop the scan.
	producer, hay := s.connect(kgo.ProducerBatchCompression(kgo.ZstdCompression())), bytes.Repeat([]byte("hay "), 200<<10)
	var want []string
	for offset := range 60 {
		record := &kgo.Record{Topic: "t", Value: hay}
		if offset%29 == 1 {
			record.Value, want = []byte("needle"), append(want, fmt.Sprint(offset, " needle"))
		}
		s.produce(producer, record)
	}
	forward, backward, limited := s.pageThrough("filter=needle")
	s.want("forward", forward, want)
	s.want("backward", backward, want)
	if limited < 2 || limited > 4 {
		t.Errorf("46 MiB, read twice with a budget of 32 MiB, cut %d pages short", limited)
	}
}

func TestAnEndedTransactionWhoseMarkerIsFarOnIsNotCalledOpen(t *testing.T) {
	s, b := newSite(t, weirtest.WithTopic("t", 1))
	s.begin("old", "t", "first")
	later := s.begin("later", "t", "second")
	b.Seed("t", slices.Repeat([]string{strings.Repeat("x", 900<<10)}, 11)...)
	s.check(later.EndTransaction(t.Context(), kgo.TryCommit))
	s.await("the marker", func() bool { return get[console.RecordPage](s, firstPartition+"?limit=1").HighWatermark == 14 })
	s.want("the records", brief(get[console.RecordPage](s, firstPartition+"?offset=0&limit=2").Records), []string{"0 first open", "1 second ended"})
}

func TestPagesCrossWhatCompactionRemoved(t *testing.T) {
	s, b := newSite(t, weirtest.WithConfiguredTopic("t", 1, map[string]string{"cleanup.policy": "compact", "segment.ms": "1000", "min.cleanable.dirty.ratio": "0"}))
	producer := s.connect()
	write := func(key, value string, at time.Time) {
		s.produce(producer, &kgo.Record{Topic: "t", Key: []byte(key), Value: []byte(value), Timestamp: at})
	}
	write("kept", "first", time.Now())
	for i := range 100 {
		write("again", fmt.Sprint(i), time.Now())
	}
	b.Advance(time.Minute)
	write("new", "last", time.Now().Add(time.Minute))
	want := []string{"0 first", "100 99", "101 last"}
	s.await("compaction", func() bool {
		b.Advance(20 * time.Second)
		return len(get[console.RecordPage](s, firstPartition).Records) == len(want)
	})
	forward, backward, _ := s.pageThrough("limit=1")
	s.want("forward", forward, want)
	s.want("backward", backward, want)
	s.refused(http.MethodGet, firstPartition+"/50", "", http.StatusNotFound, "no record at offset 50")
}

func TestSeekingByTimeAndMergingPartitions(t *testing.T) {
	s, _ := newSite(t, weirtest.WithTopic("t", 60))
	producer, base := s.connect(), time.Now().Add(-time.Hour).Truncate(time.Second).UTC()
	var records []*kgo.Record
	for i := range 180 {
		records = append(records, &kgo.Record{Topic: "t", Partition: int32(i % 60), Value: fmt.Append(nil, "v", i), Timestamp: base.Add(time.Duration(i) * time.Second)})
	}
	s.produce(producer, records...)
	for at, want := range map[string][]string{
		base.Add(time.Second).Format(time.RFC3339):          {"1 v60", "2 v120"},
		fmt.Sprint(base.Add(120 * time.Second).UnixMilli()): {"2 v120"},
		"1960-01-01T00:00:00Z":                              {"0 v0", "1 v60", "2 v120"},
		"2999-01-01T00:00:00Z":                              {},
	} {
		s.want("from "+at, brief(get[console.RecordPage](s, "%s?time=%s", firstPartition, at).Records), want)
	}
	latest := get[console.LatestRecords](s, "/topics/t/records?limit=3")
	s.want("the latest", []any{brief(latest.Records), latest.ScanLimited}, []any{[]string{"2 v177", "2 v178", "2 v179"}, false})
	found := get[console.LatestRecords](s, "/topics/t/records?filter=v59")
	s.want("a search of more partitions than are merged", []any{brief(found.Records), found.ScanLimited}, []any{[]string{"0 v59"}, true})
}

func TestContentIsShownExactlyOrSaysThatItIsCut(t *testing.T) {
	s, _ := newSite(t, weirtest.WithTopic("t", 1))
	long := "x" + strings.Repeat("é", 1000) + "END"
	s.produce(s.connect(),
		&kgo.Record{Topic: "t", Key: []byte{}, Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte{0xff, 0}}, {Key: "none"}}},
		&kgo.Record{Topic: "t", Value: []byte(long), Headers: make([]kgo.RecordHeader, 20)})
	records := get[console.RecordPage](s, firstPartition).Records
	s.want("an empty key and a null value", []*console.Bytes{records[0].Key, records[0].Value}, []*console.Bytes{{Text: new("")}, nil})
	s.want("the headers", records[0].Headers, []console.Header{
		{Key: console.Bytes{Text: new("trace"), Size: 5}, Value: &console.Bytes{Base64: []byte{0xff, 0}, Size: 2}}, {Key: console.Bytes{Text: new("none"), Size: 4}},
	})
	s.want("a value cut between characters", records[1].Value, &console.Bytes{Text: new(long[:1023]), Size: len(long), Truncated: true})
	whole := get[console.Record](s, firstPartition+"/1")
	s.want("the whole value", whole.Value, &console.Bytes{Text: &long, Size: len(long)})
	s.want("headers", []int{len(records[1].Headers), records[1].HeaderCount, len(whole.Headers)}, []int{16, 20, 20})
	for filter, offset := range map[string]int64{"end": 1, "%C3%89%C3%89": 1, "TRACE": 0} {
		if found := get[console.RecordPage](s, "%s?filter=%s", firstPartition, filter).Records; len(found) != 1 || found[0].Offset != offset {
			t.Errorf("the filter %s found %.100s", filter, brief(found))
		}
	}
}

func TestAWrittenRecordReachesAClientWhereItsKeyBelongs(t *testing.T) {
	s, _ := newSite(t, weirtest.WithTopic("t", 7), weirtest.WithConfiguredTopic("keyed", 1, map[string]string{"cleanup.policy": "compact"}))
	const path = "/topics/t/records"
	receipt := call[console.Receipt](s, http.MethodPost, path, `{"key": {"text": "ada"}, "value": {"base64": "AP8="}, "headers": [{"key": "h", "value": {"text": ""}}]}`)
	got := s.poll(s.connect(kgo.ConsumeTopics("t")), 1)[0]
	s.want("the record", []any{got.Key, got.Value, got.Headers}, []any{[]byte("ada"), []byte{0, 0xff}, []kgo.RecordHeader{{Key: "h", Value: []byte{}}}})
	s.want("its place", receipt, console.Receipt{Partition: int32(kgo.StickyKeyPartitioner(nil).ForTopic("t").Partition(got, 7))})

	call[console.Receipt](s, http.MethodPost, path, `{"partition": 0, "value": {"base64": ""}}`)
	last := get[console.RecordPage](s, firstPartition+"?limit=1").Records[0]
	s.want("a null key and an empty value", []*console.Bytes{last.Key, last.Value}, []*console.Bytes{nil, {Text: new("")}})

	s.refused(http.MethodPost, path, `{"partition": 7}`, http.StatusNotFound, `no partition 7 of topic "t"`)
	s.refused(http.MethodPost, path, `{"partition": -1}`, http.StatusNotFound, "no partition -1")
	s.refused(http.MethodPost, path, `{"value": {}}`, http.StatusBadRequest, `the value needs either "text" or "base64"`)
	s.refused(http.MethodPost, path, `{"value": {"base64": "!"}}`, http.StatusBadRequest, "base64")
	s.refused(http.MethodPost, path, `{"valu": {"text": "a"}}`, http.StatusBadRequest, "valu")
	s.refused(http.MethodPost, path, `null`, http.StatusBadRequest, "JSON object")
	s.refused(http.MethodPost, "/topics/typo/records", `{}`, http.StatusNotFound, `no topic "typo"`)
	s.refused(http.MethodPost, "/topics/keyed/records", `{}`, http.StatusConflict, "key")
	s.want("what the refusals wrote", *get[console.Topic](s, "/topics/t").Topic.Offsets, int64(2))
}
