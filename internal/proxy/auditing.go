package proxy

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/audit/history"
	"github.com/weirmq/weir/internal/audit/locallog"
	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/proxy/upstream"
	"github.com/weirmq/weir/internal/proxy/witness"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/partition"
	"github.com/weirmq/weir/internal/storage/seglog"
)

const (
	// attachInterval is how often an audit that waits for the cluster tries again, and attachTries how often it does for a partition without a leader.
	attachInterval, attachTries = time.Second, 30
	compactionInterval          = time.Minute
	compactionBytes             = 8 << 20
	maxOpenFiles                = 16
	// auditShare is the part of the memory that the audit may take, and so may the witness.
	auditShare = 16
)

var errNotAttached = errcode.New(kerr.BrokerNotAvailable, "the audit is waiting for the cluster to answer the proxy's own login; the proxy's log says why")

// Auditor keeps the audit and the history of a proxy. It is safe for concurrent use.
//
// What an earlier run stored can be understood only beside the cluster's topics. So the audit attaches once those
// have been measured. Until then clients are served unseen, which leaves a blind spot for all groups.
type Auditor struct {
	proxy   *Proxy
	storage partition.Env
	log     *partition.Partition
	history *history.History
	// storedTopics are those that must be measured first, and tries counts the times that some could not be.
	storedTopics []string
	tries        int

	attached        atomic.Pointer[attachment]
	hasServedUnseen atomic.Bool
}

type attachment struct {
	audit   *audit.Audit
	witness *witness.Witness
}

func (a *Auditor) open(t *sched.Task) error {
	o := &a.proxy.options
	host := o.Scope.Host()
	if err := datadir.PrepareForProxy(t, o.Disk); err != nil {
		return err
	}
	a.storage = partition.Env{Scope: o.Scope.Child(), Store: seglog.NewStore(host, o.Disk, o.Logger, maxOpenFiles)}
	var err error
	var stored map[string][]byte
	a.log, err = partition.Open(t, a.storage, partition.Spec{Name: event.Partition{Topic: datadir.Audit}, Dir: datadir.Audit}, partition.InternalConfig(true))
	if err == nil {
		stored, err = locallog.Store{Log: a.log}.Load(t)
	}
	if err != nil {
		a.closeStorage(t)
		return fmt.Errorf("the proxy's audit cannot be read: %w; to start without its findings, choose an empty directory", err)
	}
	a.storedTopics = audit.TopicsIn(stored)
	a.history = history.New(history.Env{
		Host: host, Logger: o.Logger, TopicID: a.tracedTopicID, CatchUp: a.passOnCommits,
		Store: history.Directory{Disk: o.Disk, Path: datadir.History}, MaxBytes: config.AuditHistoryBytes.Get(o.Settings),
	})
	return nil
}

// Inflating is where the proxy's batches are inflated.
func (a *Auditor) Inflating() *batch.Pool { return a.storage.Store.Inflating }

func (a *Auditor) tracedTopicID(name string) (id [16]byte, exists bool) {
	topic := a.proxy.Cluster.Topic(upstream.Ref{Name: name})
	if topic == nil || meta.IsInternal(name) {
		return id, false
	}
	return topic.ID, true
}

func (a *Auditor) passOnCommits() {
	if attached := a.attached.Load(); attached != nil {
		attached.audit.PassOnCommits()
	}
}

func (a *Auditor) start(t *sched.Task) {
	p := a.proxy
	a.history.Start(t, p.background)
	p.every("compaction", compactionInterval, func(t *sched.Task) {
		_, _ = a.log.Compact(t, compactionBytes) // the log reports its own faults, and the next round tries again
		_ = a.log.Checkpoint(t, t.Now())
	})
	if a.attach(t) {
		return
	}
	p.background.Go("attach", func(t *sched.Task) {
		for t.Sleep(attachInterval) == nil && !a.attach(t) {
		}
	})
}

// attach tells whether there is no need to try again.
func (a *Auditor) attach(t *sched.Task) bool {
	p, o := a.proxy, &a.proxy.options
	ends, err := p.Cluster.Measure(t, a.storedTopics)
	if ends != nil {
		a.tries++
	}
	if err != nil && a.tries < attachTries && !errors.Is(err, kerr.TopicAuthorizationFailed) {
		return false
	}

	isWhole := err == nil
	memoryBytes := conn.AssumedMemory(o.MemoryBytes) / auditShare
	digests := config.AuditDuplicateWrites.Get(o.Settings)
	opened, err := audit.Open(t, audit.Env{
		Scope: p.background, Logger: o.Logger, Logs: upstream.Logs{Cluster: p.Cluster, DigestsWrites: digests}, Store: locallog.Store{Log: a.log},
		MemoryBytes: memoryBytes, Committed: a.history.ObserveCommit, IsInProxy: true,
		Delivered: func(e event.Delivered) { a.history.Observe(o.Scope.Host().Now(), e) },
	})
	if err != nil {
		o.Logger.Error("the audit cannot open, so clients are served unseen", "error", err)
		return true
	}
	env := witness.Env{Host: o.Scope.Host(), Logger: o.Logger, Cluster: p.Cluster, Observer: a.observeOnceAttached, MemoryBytes: memoryBytes}
	if digests {
		env.Inflating = a.Inflating()
	}
	attached := &attachment{opened, witness.New(env)}
	opened.EachFollowed(attached.witness.Resume)
	a.attached.Store(attached)
	if !isWhole || a.hasServedUnseen.Load() {
		opened.Observe(t.Now(), event.SightLost{Obstacle: event.CannotAsk})
		opened.Observe(t.Now(), event.SightRegained{})
	}
	p.background.Go("poll", attached.witness.Poll)
	return true
}

func (a *Auditor) observeOnceAttached(at time.Time, e event.Event) {
	attached := a.attached.Load()
	if attached == nil {
		return
	}
	if !audit.IsRoutine(e) {
		a.history.Observe(at, e)
		a.proxy.counts.Observe(at, e)
	}
	attached.audit.Observe(at, e)
	a.proxy.options.Observer.Emit(at, e)
}

// connect returns nil until the audit has attached.
func (a *Auditor) connect() *witness.Connection {
	if a.attached.Load() == nil {
		a.hasServedUnseen.Store(true)
	}
	// It is loaded again, as the audit may have attached meanwhile and found the flag unset.
	if attached := a.attached.Load(); attached != nil {
		return attached.witness.Connect()
	}
	return nil
}

func (a *Auditor) topicDeleted(topic string) {
	if attached := a.attached.Load(); attached != nil {
		attached.witness.TopicDeleted(topic)
	}
}

// Report returns the findings, covering every request answered before the call.
func (a *Auditor) Report(t *sched.Task, filter audit.Filter) (audit.Report, error) {
	attached := a.attached.Load()
	if attached == nil {
		return audit.Report{}, errNotAttached
	}
	if filter.Since > attached.audit.Mark() {
		return audit.Report{}, audit.ErrUnknownMark
	}
	var unseen []string
	if err := a.proxy.Cluster.Refresh(t); err != nil {
		unseen = []string{""}
	} else {
		unseen = attached.witness.CatchUp(t, filter.Group)
	}
	report, err := attached.audit.Report(t, filter)
	for _, group := range unseen {
		report.BlindSpots = append(report.BlindSpots, audit.BlindSpotOfGroup(group, audit.CannotAsk))
	}
	return report, err
}

// Mark sets one, from which a later report can start.
func (a *Auditor) Mark(t *sched.Task) (int64, error) {
	attached := a.attached.Load()
	if attached == nil {
		return 0, errNotAttached
	}
	attached.witness.CatchUp(t, "") // a group that cannot be seen now shows in any later report
	mark := audit.NextMark(attached.audit.Mark(), t.Now())
	return mark, attached.audit.SetMark(t, mark)
}

// History has all groups, whichever the asker may describe.
func (a *Auditor) History(t *sched.Task, query history.Query) (history.Report, error) {
	answer, err := a.history.Query(t, query)
	answer.Node = history.Proxy
	return history.Report{Answers: []history.Answer{answer}}, err
}

// SearchKey reads the records as a client's login may.
func (a *Auditor) SearchKey(t *sched.Task, client upstream.Client, search history.KeySearch) (history.Matches, error) {
	log := a.proxy.Cluster.Find(t, upstream.Ref{ID: search.TopicID}, search.Partition)
	if log == nil {
		return history.Matches{}, errcode.New(kerr.UnknownTopicOrPartition, "the topic has been deleted")
	}
	return search.Run(func(visit func(batch.Batch) error) error {
		return log.Scan(t, client, audit.Span{From: search.From, To: search.Before}, 0, func(b batch.Batch, _ bool) error {
			return a.Inflating().Afford(t, b, func() error { return visit(b) })
		})
	})
}

func (a *Auditor) collect(s *metrics.Scrape) {
	if attached := a.attached.Load(); attached != nil {
		attached.audit.Collect(s)
	}
}

// close needs the proxy's other tasks to have ended.
func (a *Auditor) close(t *sched.Task) (err error) {
	if attached := a.attached.Load(); attached != nil {
		err = attached.audit.Close(t) // which reports the last deliveries
	}
	a.history.Close(t)
	err = errors.Join(err, a.log.Checkpoint(t, t.Now()))
	a.closeStorage(t)
	return err
}

func (a *Auditor) closeStorage(t *sched.Task) {
	a.storage.Scope.Stop(t)
	a.storage.Store.Close()
}
