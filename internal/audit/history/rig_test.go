package history

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/host/memfs"
	"github.com/weirmq/weir/internal/host/simhost"
)

var orders = event.Partition{Topic: "orders"}

// rig is a history on the simulated host, whose disk fails while fault is set.
type rig struct {
	*testing.T
	*History
	task    *sched.Task
	scope   *sched.Scope
	disk    *memfs.FS
	store   Directory
	fault   error
	topicID [16]byte
	limit   int64
}

func withHistory(t *testing.T, limit int64, test func(*rig)) {
	t.Helper()
	err := simhost.New(simhost.Options{}).Run(func(task *sched.Task) {
		r := &rig{T: t, task: task, disk: memfs.NewCrashable(), topicID: [16]byte{1}, limit: limit}
		r.start()
		test(r)
		r.kill()
	})
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) newEnv() Env {
	r.store = Directory{Path: "history", Disk: faultfs.Wrap(r.disk, func(kind faultfs.Kind, _ string) error {
		if kind.Mutates() {
			return r.fault
		}
		return nil
	})}
	return Env{
		Host: r.task.Scope().Host(), Logger: slog.New(slog.DiscardHandler), Store: r.store, MaxBytes: r.limit,
		TopicID: func(name string) ([16]byte, bool) { return r.topicID, name == orders.Topic },
	}
}

func (r *rig) start() {
	r.History = New(r.newEnv())
	r.scope = r.task.Scope().Child()
	r.Start(r.task, r.scope)
}

func (r *rig) kill() {
	r.scope.Cancel()
	r.scope.Join(r.task)
}

func (r *rig) stop() {
	r.kill()
	r.Close(r.task)
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) want(what string, got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Errorf("%s: got %.1000s, want %v", what, fmt.Sprint(got), want)
	}
}

func (r *rig) sleep(d time.Duration) { r.ok(r.task.Sleep(d)) }

func (r *rig) emit(e event.Event) { r.Observe(r.task.Now(), e) }

func (r *rig) write(client string, first, last int64) {
	r.emit(event.Written{Client: event.Client{ID: client}, Partition: orders, FirstOffset: first, LastOffset: last, ProducerID: NoProducer})
}

func (r *rig) deliver(group, client string, first, last int64, at time.Time) {
	r.emit(event.Delivered{
		GroupMember: event.GroupMember{Group: group, Client: event.Client{ID: client}}, Partition: orders,
		FirstOffset: first, LastOffset: last, FirstAt: at, LastAt: at,
	})
}

func (r *rig) ask(offsets ...int64) Answer {
	r.Helper()
	query := Query{TopicID: r.topicID}
	for _, offset := range offsets {
		query.Records = append(query.Records, Position{Offset: offset})
	}
	answer, err := r.Query(r.task, query)
	r.ok(err)
	return answer
}

// story gives each of a record's steps as "group:kind:client:first-last".
func (r *rig) story(offset int64) (lines []string) {
	r.Helper()
	record := Report{Answers: []Answer{r.ask(offset)}}.Record(0)
	for _, group := range slices.Insert(record.Groups, 0, Group{Steps: record.Steps}) {
		for _, step := range group.Steps {
			lines = append(lines, fmt.Sprintf("%s:%s:%s:%d-%d", group.Name, step.Kind, step.ClientID, step.FirstOffset, step.LastOffset))
		}
	}
	return lines
}

func (r *rig) gaps() (causes []GapCause) {
	r.Helper()
	for _, gap := range r.ask().Gaps {
		causes = append(causes, gap.Cause)
	}
	return causes
}

func (r *rig) storedBytes() (total int64) {
	r.Helper()
	segments, err := r.store.List()
	r.ok(err)
	for _, segment := range segments {
		total += segment.Bytes
	}
	return total
}
