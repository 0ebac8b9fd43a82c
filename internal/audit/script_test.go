package audit_test

import (
	"log/slog"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/simhost"
)

// script feeds an audit the events that a client's requests would cause, with no broker behind it.
// It is the audit's log and its store too: one partition of orders, which the group g reads.
type script struct {
	*testing.T
	task       *sched.Task
	audit      *audit.Audit
	start, end int64
	commit     int64
	stored     map[string][]byte
	delivered  []event.Delivered
	lastID     uint64
	topicID    string
	// aborted is the offsets of an aborted transaction.
	aborted audit.Span
	env     audit.Env
	// divert, if it is set, may take an event that would have gone straight to the audit.
	divert func(event.Event) (isTaken bool)
}

// playScript starts with records in the log.
func playScript(t *testing.T, records int64, test func(*script)) {
	t.Helper()
	playScriptIn(t, audit.Env{}, records, test)
}

// playScriptIn takes from an Env whether the audit is in a cluster or a proxy.
func playScriptIn(t *testing.T, where audit.Env, records int64, test func(*script)) {
	t.Helper()
	err := simhost.New(simhost.Jittery(0)).Run(func(task *sched.Task) {
		s := &script{T: t, task: task, end: records, commit: -1, stored: map[string][]byte{}, topicID: "id"}
		scope := task.Scope().Child()
		defer scope.Cancel()
		s.env = audit.Env{
			Scope: scope, Logger: slog.New(slog.DiscardHandler), Logs: s, Store: s, Cluster: where.Cluster, IsInProxy: where.IsInProxy,
			Committed: func(time.Time, event.Committed) {},
			Delivered: func(e event.Delivered) { s.delivered = append(s.delivered, e) },
		}
		s.open()
		test(s)
	})
	if err != nil {
		t.Fatal(err)
	}
}

func (s *script) open() {
	var err error
	s.audit, err = audit.Open(s.task, s.env)
	s.ok(err)
}

// restart stops the broker in order, and starts it again.
func (s *script) restart() {
	s.ok(s.audit.Close(s.task))
	s.open()
}

func (s *script) Topics() []audit.Topic                       { return []audit.Topic{{Name: orders.Topic}} }
func (s *script) TopicID(string) string                       { return s.topicID }
func (s *script) Partitions(string) int32                     { return 1 }
func (s *script) IsDense() bool                               { return s.aborted.Empty() }
func (s *script) MayHoldAborted(audit.Span) bool              { return !s.aborted.Empty() }
func (s *script) IsStillLed(*sched.Task) bool                 { return true }
func (s *script) Load(*sched.Task) (map[string][]byte, error) { return s.stored, nil }

// Log hides the method of testing.T.
func (s *script) Log(event.Partition) audit.Log { return s }

func (s *script) Bounds() audit.Bounds {
	return audit.Bounds{Start: s.start, Stable: s.end, HighWatermark: s.end, End: s.end}
}

func (s *script) Survey(_ *sched.Task, offsets audit.Span) audit.Survey {
	return audit.Survey{Live: []audit.Span{offsets}, Aborted: []audit.Span{offsets.Within(s.aborted)}}
}

func (s *script) Save(_ *sched.Task, changes map[string][]byte) error {
	maps.Copy(s.stored, changes)
	return nil
}

func (s *script) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *script) wait(d time.Duration) { s.ok(s.task.Sleep(d)) }

func (s *script) emit(e event.Event) {
	s.wait(time.Millisecond)
	if s.divert == nil || !s.divert(e) {
		s.audit.Observe(s.task.Now(), e)
	}
}

func (s *script) report(filter audit.Filter) audit.Report {
	report, err := s.audit.Report(s.task, filter)
	s.ok(err)
	return report
}

// want compares all findings but no-commit, and all blind spots.
func (s *script) want(want ...string) {
	s.Helper()
	report := s.report(audit.Filter{})
	var got []string
	for _, f := range report.Findings {
		if f.Cause != audit.NoCommit {
			got = append(got, strings.TrimPrefix(summarize(f), "g "))
		}
	}
	for _, spot := range report.BlindSpots {
		got = append(got, "blind "+string(spot.Cause))
	}
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		s.Fatalf("the audit found:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// wantOnlyExpected is for a correct service, which may have expected findings and blind spots.
func (s *script) wantOnlyExpected() {
	s.Helper()
	gate := audit.Gate{FailOn: []audit.Pattern{{Kind: audit.Skipped}, {Kind: audit.Redelivered}}}
	for _, f := range gate.Judge(s.report(audit.Filter{})).Failing {
		s.Errorf("the audit found %s", summarize(f))
	}
}

// process is a client with a connection to its coordinator and another for its fetches. All have one client id.
type process struct {
	*script
	member  event.GroupMember
	fetcher event.Client
}

func (s *script) connect() event.Client {
	s.lastID++
	return event.Client{Connection: s.lastID, ID: "app", Host: "/127.0.0.1"}
}

func (s *script) process() *process {
	return &process{script: s, member: event.GroupMember{Client: s.connect(), Group: "g"}, fetcher: s.connect()}
}

// join makes it the owner under a member id, and has it ask for the commit.
func (p *process) join(memberID string) *process {
	p.member.MemberID = memberID
	p.emit(event.JoinRequested{GroupMember: p.member, Topics: []string{orders.Topic}})
	p.emit(event.Assigned{GroupMember: p.member, Partitions: []event.Partition{orders}})
	p.emit(event.OffsetFetched{GroupMember: p.member, Partition: orders, Offset: p.commit})
	return p
}

// fetch is served up to, and without, an offset.
func (p *process) fetch(from, to int64) {
	p.emit(event.Fetching{Client: p.fetcher, Partition: orders, Offset: from, LogStart: p.start, LogEnd: p.end})
	if to > from {
		p.emit(event.Served{Client: p.fetcher, Partition: orders, FetchOffset: from, LastOffset: to - 1, MayHoldTransactions: !p.aborted.Empty()})
	}
}

func (p *process) listEarliest() {
	p.emit(event.OffsetListed{Client: p.fetcher, Partition: orders, Timestamp: -2, Offset: p.start})
}

func (p *process) listLatest() {
	p.emit(event.OffsetListed{Client: p.fetcher, Partition: orders, Timestamp: -1, Offset: p.end})
}

func (p *process) commits(offset int64) {
	p.emit(event.Committed{GroupMember: p.member, Partition: orders, Offset: offset, Previous: p.commit, ProducerID: -1})
	p.commit = offset
}

func (p *process) isRefused(offset int64) {
	p.emit(event.CommitRefused{GroupMember: p.member, Partition: orders, Offset: offset, ErrorCode: 25})
}

func (p *process) leaves(reason event.LeaveReason) {
	p.emit(event.MemberLeft{GroupMember: p.member, Reason: reason})
}

// leavesInSilence is a LeaveGroup that gives no reason.
func (p *process) leavesInSilence() {
	p.emit(event.MemberLeft{GroupMember: p.member, Reason: event.LeftOnRequest, PollInterval: pollInterval})
}

func (p *process) hangsUp() {
	p.emit(event.Disconnected{Client: p.fetcher})
	p.emit(event.Disconnected{Client: p.member.Client})
}

// readsFromStart is the first owner, with auto.offset.reset=earliest.
func (s *script) readsFromStart(to int64) *process {
	p := s.process().join("a")
	p.listEarliest()
	p.fetch(0, to)
	return p
}
