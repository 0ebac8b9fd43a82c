package httpapi_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/audit/history"
	"github.com/weirmq/weir/internal/console"
	"github.com/weirmq/weir/weirtest"
)

// search follows the cursor to the end.
func (s site) search(topic, key string, limit int) console.Trace {
	s.t.Helper()
	query := url.Values{"key": {key}, "limit": {fmt.Sprint(limit)}}
	for {
		trace := get[console.Trace](s, "/topics/%s/trace?%s", topic, query.Encode())
		if trace.Search.Cursor == nil {
			return trace
		}
		query.Set("cursor", *trace.Search.Cursor)
	}
}

func (s site) traceAt(topic string, offset int) console.RecordTrace {
	s.t.Helper()
	return get[console.Trace](s, "/topics/%s/trace?partition=0&offset=%d", topic, offset).Records[0]
}

var unpredictable = regexp.MustCompile(`, (member \S+|producer id \d+)| at 127\.0\.0\.1`)

// texts leaves out ids and addresses.
func texts(steps []console.Step) []string {
	lines := []string{}
	for _, step := range steps {
		lines = append(lines, unpredictable.ReplaceAllString(step.Text, ""))
	}
	return lines
}

func keyed(key, value string) *kgo.Record {
	return &kgo.Record{Topic: "t", Key: []byte(key), Value: []byte(value)}
}

func TestATraceTellsHowEachTransactionEnded(t *testing.T) {
	s, b := newSite(t, weirtest.WithTopic("t", 1), weirtest.WithDataDir(t.TempDir()))
	shop := s.connect(kgo.ClientID("shop"), kgo.TransactionalID("till"), kgo.TransactionTimeout(10*time.Minute))
	for _, commit := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		s.check(shop.BeginTransaction())
		s.produce(shop, keyed("k", fmt.Sprint(commit)))
		s.check(shop.EndTransaction(t.Context(), commit))
	}
	s.check(shop.BeginTransaction())
	s.produce(shop, keyed("k", "cut short"))
	open := s.traceAt("t", 4)
	s.want("an open transaction", []any{open.Record.Transaction, len(open.Steps)}, []any{console.Open, 1})
	b.AbortTransaction("till")
	s.await("the marker", func() bool { return s.traceAt("t", 4).Record.Transaction == console.Aborted })
	b.Restart()

	trace := s.search("t", "k", 10)
	for i, end := range []string{"committed", "was aborted by its producer", "was aborted by an injected fault"} {
		s.want("the steps", texts(trace.Records[i].Steps), []string{`written by client "shop"`, `its transaction ("till") ` + end})
	}
	s.want("the gaps after an orderly restart", trace.Gaps, []console.Gap{})
	marker := s.traceAt("t", 1)
	s.want("a marker", []any{marker.Record.Marker, len(marker.Steps)}, []any{"commit", 0})
}

var withDeadLetterTopics = weirtest.WithSetting("errors.deadletterqueue.auto.create.topics.enable", "true")

// deadLetter has the share group "workers" release and then reject a record of t, and returns its trace.
func (s site) deadLetter() console.RecordTrace {
	s.t.Helper()
	altered, err := (&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "workers", Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{
			{Name: "share.auto.offset.reset", Value: new("earliest")}, {Name: "errors.deadletterqueue.topic.name", Value: new("dlq.t")},
		},
	}}}).RequestWith(s.t.Context(), s.connect())
	s.check(err)
	s.want("the settings' error", altered.Resources[0].ErrorCode, int16(0))
	s.produce(s.connect(), keyed("k", "poison"))
	member := s.connect(kgo.ClientID("worker"), kgo.ShareGroup("workers"), kgo.ConsumeTopics("t"))
	for _, verdict := range []kgo.AckStatus{kgo.AckRelease, kgo.AckReject} {
		s.poll(member, 1)[0].Ack(verdict)
		s.check(member.FlushAcks(s.t.Context()))
	}
	var traced console.RecordTrace
	s.await("the dead letter", func() bool {
		traced = s.traceAt("t", 0)
		return len(traced.Groups[0].Steps) >= 6 && len(traced.Findings) > 0
	})
	return traced
}

func TestATraceTellsAShareGroupsAttemptsAndDeadLetter(t *testing.T) {
	s, _ := newSite(t, weirtest.WithTopic("t", 1), withDeadLetterTopics)
	traced := s.deadLetter()
	s.want("the steps", texts(traced.Groups[0].Steps), []string{
		`attempt 1: delivered to client "worker"`, "attempt 1: released, so it is available again",
		`attempt 2: delivered to client "worker"`, "attempt 2: rejected, so it waits for a dead letter",
		"its dead letter was written to dlq.t-0", "no longer waits for a dead letter, so it is archived",
	})
	s.want("the finding", fmt.Sprint(traced.Findings[0].Kind, "/", traced.Findings[0].Cause), "archived/rejected")
}

func TestATraceHidesADeadLetterTopicThatACLsDo(t *testing.T) {
	base, _ := newSite(t, withUser("root"), withUser("ada"), weirtest.WithTopic("t", 1), withDeadLetterTopics,
		weirtest.WithSetting("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"), weirtest.WithSetting("super.users", "User:root"))
	root, ada := base.as("root"), base.as("ada")
	acls := kadm.NewACLs().Topics("t").Groups("workers").Operations(kadm.OpRead).ResourcePatternType(kadm.ACLPatternLiteral).Allow("User:ada")
	_, err := kadm.NewClient(root.connect()).CreateACLs(t.Context(), acls)
	root.check(err)

	const letterStep = 4
	root.want("what root is shown", root.deadLetter().Groups[0].Steps[letterStep].LetterTopic, "dlq.t")
	ada.want("what ada is shown", ada.traceAt("t", 0).Groups[0].Steps[letterStep].Text, "its dead letter was written")
	_, seen := ada.send(http.MethodGet, "/topics/t/trace?partition=0&offset=0", "")
	if bytes.Contains(seen, []byte("dlq.t")) || bytes.Contains(seen, []byte("dead_letter_partition")) {
		t.Errorf("ada is shown %s", seen)
	}
}

func TestATraceTellsOfARetryThatWasNotStoredAgain(t *testing.T) {
	s, b := newSite(t, weirtest.WithTopic("t", 1))
	b.Inject(weirtest.Rule{Action: weirtest.DropResponse, API: "Produce", Count: 1})
	s.produce(s.connect(kgo.ClientID("shop")), keyed("k", "a"))
	trace := s.search("t", "k", 10)
	s.want("the matches", trace.Search.Matches, int64(1))
	s.want("the steps", texts(trace.Records[0].Steps), []string{`written by client "shop"`, `sent again by client "shop", and not stored again`})
}

func TestATraceShowsWhereTheAuditCouldNotSee(t *testing.T) {
	s, b := newSite(t, weirtest.WithTopic("t", 1))
	b.Seed("t", "seen")
	// A static member keeps its partition when it closes, so for all the audit knows it reads on until the crash.
	member := s.connect(kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"), kgo.InstanceID("only"), kgo.SessionTimeout(10*time.Minute))
	s.check(member.CommitRecords(t.Context(), s.poll(member, 1)...))
	member.Close()
	s.want("the blind spots before the crash", len(s.traceAt("t", 0).BlindSpots), 0)
	b.Seed("t", "unseen")
	b.Crash()
	b.Restart()

	s.want("those of a record that it saw served", len(s.traceAt("t", 0).BlindSpots), 0)
	spots := s.traceAt("t", 1).BlindSpots
	if len(spots) != 1 || spots[0].Cause != audit.Interrupted || spots[0].Group != "g" {
		t.Errorf("the blind spots are %+v", spots)
	}
}

func TestATraceTellsWhatRemovedARecord(t *testing.T) {
	s, b := newSite(t,
		weirtest.WithTopic("deleted", 1),
		weirtest.WithConfiguredTopic("expiring", 1, map[string]string{"retention.ms": "60000"}),
		weirtest.WithConfiguredTopic("compacted", 1, map[string]string{"cleanup.policy": "compact", "max.compaction.lag.ms": "60000"}))
	for _, topic := range []string{"deleted", "expiring", "compacted"} {
		b.SeedRecords(topic, weirtest.Record{Key: []byte("k")}, weirtest.Record{Key: []byte("k"), Value: []byte("kept")})
	}
	_, err := kadm.NewClient(s.connect()).DeleteRecords(t.Context(), kadm.Offsets{"deleted": {0: {Topic: "deleted", At: 1}}})
	s.check(err)
	s.await("retention and compaction", func() bool {
		b.Advance(10 * time.Minute)
		done := func(topic string) bool {
			steps := s.traceAt(topic, 0).Steps
			return len(steps) == 2 && steps[1].At != nil
		}
		return done("expiring") && done("compacted")
	})
	for topic, cause := range map[string]string{"deleted": "DeleteRecords", "expiring": "retention", "compacted": "compaction"} {
		s.want(topic, texts(s.traceAt(topic, 0).Steps), []string{"written by the broker", "removed by " + cause})
	}
	s.want("a record that compaction kept", texts(s.traceAt("compacted", 1).Steps), []string{"written by the broker"})
	s.want("the search", *s.search("deleted", "k", 10).Search, console.Search{Matches: 1, Searched: 1, Total: 1, Removed: 1})
}

func TestATopicMadeAgainHasACleanTrace(t *testing.T) {
	s, b := newSite(t, weirtest.WithTopic("t", 1))
	b.Seed("t", "a", "b", "c")
	s.commitBackward("g", "t", 3, 1)
	again := s.connect(kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"), kgo.DisableAutoCommit(), kgo.ClientID("again"))
	s.poll(again, 2)
	again.Close()
	s.want("it has a finding before", len(s.traceAt("t", 1).Findings) > 0, true)
	admin := kadm.NewClient(s.connect())
	_, err := admin.DeleteTopic(t.Context(), "t")
	s.check(err)
	_, err = admin.CreateTopic(t.Context(), 1, 1, nil, "t")
	s.check(err)
	s.produce(s.connect(kgo.ClientID("new")), keyed("k", "a"), keyed("k", "b"))
	traced := s.traceAt("t", 1)
	s.want("the trace", []any{texts(traced.Steps), len(traced.Groups), len(traced.Findings)}, []any{[]string{`written by client "new"`}, 0, 0})
}

func TestASearchGivesTheLatestRecordsOfEveryPartition(t *testing.T) {
	s, _ := newSite(t, weirtest.WithTopic("t", 6))
	producer, began := s.connect(), time.Now()
	for i := range 30 {
		record := keyed([]string{"\x00\xff &", "other"}[i%2], fmt.Sprint(i))
		record.Partition, record.Timestamp = int32(i%5), began.Add(time.Duration(i)*time.Second)
		s.produce(producer, record)
	}
	trace := s.search("t", "\x00\xff &", 3)
	var values []string
	for _, traced := range trace.Records {
		values = append(values, *traced.Record.Value.Text)
	}
	s.want("the search", []any{values, *trace.Search}, []any{[]string{"24", "26", "28"}, console.Search{Matches: 15, Searched: 30, Total: 30}})
	s.want("a part of a key", s.search("t", "othe", 3).Records, []console.RecordTrace{})
}

func TestATraceRefusesWhatItCannotAnswer(t *testing.T) {
	s, b := newSite(t, weirtest.WithTopic("t", 1))
	b.Seed("t", "a")
	for _, query := range []string{"", "offset=0", "key=k&partition=0", "key=k&partition=0&offset=0", "partition=0&offset=0&limit=1"} {
		s.refused(http.MethodGet, "/topics/t/trace?"+query, "", http.StatusBadRequest, "give either key, or partition and offset")
	}
	s.refused(http.MethodGet, "/topics/t/trace?key=k&cursor=e30", "", http.StatusBadRequest, "the cursor is not from a search for this key")
	s.refused(http.MethodGet, "/topics/t/trace?key="+strings.Repeat("k", 8193), "", http.StatusBadRequest, "longer than the limit")
	s.refused(http.MethodGet, "/topics/t/trace?partition=0&offset=1", "", http.StatusNotFound, "has no offset 1 yet")
	s.refused(http.MethodGet, "/topics/t/trace?partition=1&offset=0", "", http.StatusNotFound, "there is no partition 1")
	s.refused(http.MethodGet, "/topics/absent/trace?key=k", "", http.StatusNotFound, "there is no topic")

	off, b := newSite(t, weirtest.WithTopic("t", 1), weirtest.WithSetting("weir.audit.enable", "false"))
	b.Seed("t", "a")
	off.refused(http.MethodGet, "/topics/t/trace?key=k", "", http.StatusConflict, "the audit is off")
}

func TestATraceShowsOnlyWhatACLsAllow(t *testing.T) {
	base, b := newSite(t, withUser("root"), withUser("ada"), weirtest.WithTopic("t", 1), weirtest.WithTopic("listed", 1), weirtest.WithTopic("empty", 1),
		weirtest.WithSetting("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"), weirtest.WithSetting("super.users", "User:root"))
	root, ada := base.as("root"), base.as("ada")
	for _, acls := range []*kadm.ACLBuilder{
		kadm.NewACLs().Topics("t").Groups("mine").Operations(kadm.OpRead), kadm.NewACLs().Topics("listed", "empty").Operations(kadm.OpDescribe),
	} {
		_, err := kadm.NewClient(root.connect()).CreateACLs(t.Context(), acls.ResourcePatternType(kadm.ACLPatternLiteral).Allow("User:ada"))
		root.check(err)
	}
	b.SeedRecords("listed", weirtest.Record{Key: []byte("k")})
	root.check(root.begin("hidden-id", "t", "a").EndTransaction(t.Context(), kgo.TryCommit))
	root.commitBackward("mine", "t", 1, 0)
	root.commitBackward("hidden-group", "t", 1, 0)

	const path = "/topics/t/trace?partition=0&offset=0"
	_, seenByRoot := root.send(http.MethodGet, path, "")
	_, seen := ada.send(http.MethodGet, path, "")
	if !bytes.Contains(seenByRoot, []byte("hidden-id")) || !bytes.Contains(seenByRoot, []byte("hidden-group")) || bytes.Contains(seen, []byte("hidden")) {
		t.Errorf("root is shown %s, and ada %s", seenByRoot, seen)
	}
	traced := ada.traceAt("t", 0)
	ada.want("what she may see", []string{traced.Groups[0].Group, traced.Steps[1].Text}, []string{"mine", "its transaction committed"})
	for _, path := range []string{"listed/trace?key=k", "listed/trace?key=absent", "listed/trace?partition=0&offset=0", "empty/trace?key=k", "absent/trace?key=k"} {
		ada.refused(http.MethodGet, "/topics/"+path, "", http.StatusForbidden, "")
	}
}

func TestATraceGathersEveryNodeAndNamesThoseThatAreDown(t *testing.T) {
	cluster := weirtest.NewCluster(t, 3, weirtest.WithHTTP(), weirtest.WithTopic("t", 3))
	s := site{t: t, url: cluster.URL(), kafka: cluster.Addr()}
	producer := s.connect(kgo.ClientID("shop"))
	commits := kadm.Offsets{}
	for partition := range int32(3) {
		s.produce(producer, &kgo.Record{Topic: "t", Partition: partition, Key: []byte("k")})
		commits.AddOffset("t", partition, 1, -1)
	}
	s.check(kadm.NewClient(s.connect(kgo.ClientID("tool"))).CommitAllOffsets(t.Context(), "g", commits))
	wantWhole := func(trace console.Trace) {
		t.Helper()
		s.want("the records and problems", []int{len(trace.Records), len(trace.Problems)}, []int{3, 0})
		for _, traced := range trace.Records {
			s.want("the steps", append(texts(traced.Steps), texts(traced.Groups[0].Steps)...),
				[]string{`written by client "shop"`, `passed by the commit of offset 1, from client "tool"`})
		}
	}
	wantWhole(s.search("t", "k", 10))

	cluster.CrashNode(3)
	var trace console.Trace
	s.await("new leaders", func() bool {
		trace = s.search("t", "k", 10)
		return len(trace.Records) == 3 && len(trace.Problems) == 1
	})
	s.want("the problem", trace.Problems[0], console.Problem{Node: new(int32(3)), Error: "node 3 is down, so the steps that it saw are missing"})

	cluster.StartNodes(3)
	s.await("its return", func() bool {
		trace = s.search("t", "k", 10)
		return len(trace.Problems) == 0
	})
	wantWhole(trace)
	s.want("the gap", []any{len(trace.Gaps), trace.Gaps[0].Node, trace.Gaps[0].Cause}, []any{1, int32(3), history.Interrupted})
}
