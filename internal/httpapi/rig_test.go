package httpapi_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/internal/console"
	"github.com/weirmq/weir/internal/httpapi"
	"github.com/weirmq/weir/weirtest"
)

// site is a broker's two addresses. Every answer from its API is held against openapi.yaml.
type site struct {
	t          testing.TB
	url, kafka string
	// login is what Kafka clients need to be let in.
	login []kgo.Opt
}

func newSite(t testing.TB, options ...weirtest.Option) (site, *weirtest.Broker) {
	b := weirtest.New(t, append(options, weirtest.WithHTTP())...)
	return site{t: t, url: b.URL(), kafka: b.Addr()}, b
}

func (s site) exchange(method, path, body string) (*http.Request, int, []byte) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+"/api/v1"+path, strings.NewReader(body))
	s.check(err)
	response, err := http.DefaultClient.Do(request)
	s.check(err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	s.check(err)
	return request, response.StatusCode, answer
}

func (s site) send(method, path, body string) (int, []byte) {
	s.t.Helper()
	request, status, answer := s.exchange(method, path, body)
	holdAgainstSpec(s.t, request, body, status, answer)
	return status, answer
}

func call[Answer any](s site, method, path, body string) (answer Answer) {
	s.t.Helper()
	status, text := s.send(method, path, body)
	if status != http.StatusOK {
		s.t.Fatalf("%s %s: %d %s", method, path, status, text)
	}
	s.check(json.NewDecoder(bytes.NewReader(text)).Decode(&answer))
	return answer
}

func get[Answer any](s site, path string, args ...any) Answer {
	s.t.Helper()
	return call[Answer](s, http.MethodGet, fmt.Sprintf(path, args...), "")
}

// refused wants an error with a status, and some text in its message.
func (s site) refused(method, path, body string, status int, text string) {
	s.t.Helper()
	got, answer := s.send(method, path, body)
	var refusal httpapi.Refusal
	if s.check(json.Unmarshal(answer, &refusal)); got != status || !strings.Contains(refusal.Error, text) {
		s.t.Errorf("%s %.200s %s: got %d %s, want %d with %q", method, path, body, got, answer, status, text)
	}
}

func (s site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s site) want(what string, got, want any) {
	s.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (s site) await(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (s site) connect(options ...kgo.Opt) *kgo.Client {
	s.t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(s.kafka), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.FetchMaxWait(50 * time.Millisecond),
	}, slices.Concat(s.login, options)...)...)
	s.check(err)
	s.t.Cleanup(client.Close)
	return client
}

func (s site) produce(client *kgo.Client, records ...*kgo.Record) {
	s.t.Helper()
	s.check(client.ProduceSync(s.t.Context(), records...).FirstErr())
}

// begin leaves a transaction open, with one record in partition 0.
func (s site) begin(id, topic, value string) *kgo.Client {
	s.t.Helper()
	client := s.connect(kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Minute))
	s.check(client.BeginTransaction())
	s.produce(client, &kgo.Record{Topic: topic, Value: []byte(value)})
	return client
}

// poll waits for at least count records.
func (s site) poll(client *kgo.Client, count int) (records []*kgo.Record) {
	s.t.Helper()
	for len(records) < count {
		fetches := client.PollRecords(s.t.Context(), count-len(records))
		s.check(fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// brief gives each record as its offset, its value or marker, and its transaction's outcome.
func brief(records []console.Record) []string {
	lines := []string{}
	for _, r := range records {
		content := r.Marker
		if r.Value != nil && r.Value.Text != nil {
			content = *r.Value.Text
		}
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%d %s %s", r.Offset, content, r.Transaction)))
	}
	return lines
}
