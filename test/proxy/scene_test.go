package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/kafka"
)

// TestMain gives all the tests one Kafka. Few run at a time, so that it answers their clients in time.
func TestMain(m *testing.M) {
	server, err := kafka.Open(context.Background())
	if err == nil {
		defer func() { _ = server.Close() }() // the tests are over
		err = os.Setenv(kafka.AddressVariable, server.Addr())
	}
	if err := errors.Join(err, flag.Set("test.parallel", "3")); err != nil {
		panic(err)
	}
	m.Run()
}

var warmedUp sync.Once

// warmKafka returns the shared one. A new Kafka is slow to serve each kind of request for the first time, so a proxy of no test's has sent them.
func warmKafka(t *testing.T) string {
	t.Helper()
	address := fixture.Kafka(t)
	warmedUp.Do(func() {
		s := sceneOf(t, fixture.NewProxy(t, address), fixture.Attach(t, address))
		s.Write(s.topic, "foo")
		for _, options := range [][]kgo.Opt{nil, {kgo.ServerSideBalancer()}} {
			s.group = fixture.Name("group")
			member := s.member(options...)
			fixture.Must(t, member.CommitRecords(fixture.Context(t), s.poll(member, 0)...))
			member.Close()
		}
		s.group = fixture.Name("group")
		s.configureShares()
		sharer := s.sharer()
		s.poll(sharer, 0)[0].Ack(kgo.AckAccept)
		fixture.Must(t, sharer.FlushAcks(fixture.Context(t)))
		s.verdicts(s.group)
		sharer.Close()
	})
	return address
}

// scene is a proxy, with a topic of one partition and a group that is new.
type scene struct {
	*fixture.Audited
	// direct reaches the cluster past the proxy.
	direct       *fixture.Broker
	t            *testing.T
	topic, group string
}

func newScene(t *testing.T) *scene {
	t.Helper()
	address := warmKafka(t)
	return sceneOf(t, fixture.NewProxy(t, address), fixture.Attach(t, address))
}

func sceneOf(t *testing.T, audited *fixture.Audited, direct *fixture.Broker) *scene {
	t.Helper()
	return &scene{Audited: audited, direct: direct, t: t, topic: direct.CreateTopic(1), group: fixture.Name("group")}
}

// client makes one that goes through the proxy, under a client id of its own.
func (s *scene) client(options ...kgo.Opt) *kgo.Client {
	s.t.Helper()
	usual := []kgo.Opt{kgo.ClientID(fixture.Name("client")), kgo.FetchMaxWait(100 * time.Millisecond), kgo.MetadataMinAge(100 * time.Millisecond)}
	return s.Client(append(usual, options...)...)
}

// member makes a client that reads the topic in the group, and commits only when it is told to.
func (s *scene) member(options ...kgo.Opt) *kgo.Client {
	s.t.Helper()
	return s.client(append([]kgo.Opt{kgo.ConsumerGroup(s.group), kgo.ConsumeTopics(s.topic), kgo.DisableAutoCommit()}, options...)...)
}

type poller interface {
	PollFetches(context.Context) kgo.Fetches
}

// poll returns the next records, which must be at these offsets.
func (s *scene) poll(from poller, want ...int64) (records []*kgo.Record) {
	s.t.Helper()
	var offsets []int64
	for ctx := fixture.Context(s.t); len(offsets) < len(want); {
		fetches := from.PollFetches(ctx)
		fixture.Must(s.t, fetches.Err())
		for record := range fetches.RecordsAll() {
			records, offsets = append(records, record), append(offsets, record.Offset)
		}
	}
	expectEqual(s.t, "the offsets polled", offsets, want)
	return records
}

// get decodes what a route of the HTTP API answers, and returns that as text.
func (s *scene) get(route string, into any) string {
	s.t.Helper()
	request, err := http.NewRequestWithContext(fixture.Context(s.t), http.MethodGet, s.URL()+"/api/v1/"+route, http.NoBody)
	fixture.Must(s.t, err)
	if s.CommandConfig != "" {
		request.SetBasicAuth(fixture.User, fixture.Password)
	}
	response, err := http.DefaultClient.Do(request)
	fixture.Must(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	fixture.Must(s.t, err)
	if response.StatusCode != http.StatusOK {
		s.t.Fatalf("%s: %s: %s", route, response.Status, body)
	}
	fixture.Must(s.t, json.Unmarshal(body, into))
	return string(body)
}

// report is what these tests use of the audit's.
type report struct {
	Findings   []fixture.Finding
	Covered    struct{ Served int }
	BlindSpots []struct{ Cause string } `json:"blind_spots"`
}

// verdicts lists a group's findings, but for those of a present risk, and then each blind spot as "blind CAUSE".
func (s *scene) verdicts(group string) (lines []string) {
	s.t.Helper()
	var got report
	s.get("audit?group="+group, &got)
	for _, f := range got.Findings {
		if f.Kind != "at-risk" {
			lines = append(lines, f.String())
		}
	}
	slices.Sort(lines)
	for _, spot := range got.BlindSpots {
		lines = append(lines, fmt.Sprint("blind ", spot.Cause))
	}
	return slices.Compact(lines)
}

func (s *scene) expectVerdicts(want ...string) {
	s.t.Helper()
	expectEqual(s.t, "the audit's verdicts", s.verdicts(s.group), want)
}

// expectFinding takes one that is given without its certainty, and nothing else.
func (s *scene) expectFinding(want string) {
	s.t.Helper()
	verdicts := s.verdicts(s.group)
	if !slices.Equal(verdicts, []string{want + " certain"}) && !slices.Equal(verdicts, []string{want + " inferred"}) {
		s.t.Fatalf("the audit's verdicts are %q, want %q of either certainty", verdicts, want)
	}
}

// awaitMetadata returns once the broker has applied every change so far. It applies a batch of them
// with the topics first, so only a topic from a later batch shows that it has the settings, users and ACLs.
func (s *scene) awaitMetadata() {
	s.t.Helper()
	s.direct.CreateTopic(1)
	s.direct.CreateTopic(1)
}

func expectEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}
