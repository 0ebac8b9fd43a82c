// Package auditor runs the audit and the history of deliveries on a node, and gathers the answers of all nodes.
package auditor

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/audit/history"
	"github.com/weirmq/weir/internal/audit/locallog"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/storage/datadir"
)

// ErrOff is the answer of a node that keeps no audit.
var ErrOff = errors.New("the audit is off; start the broker without weir.audit.enable=false")

// Env is what an auditor is made of.
type Env struct {
	Scope    *sched.Scope
	Logger   *slog.Logger
	Settings config.Values
	Disk     sys.FS
	Node     *cluster.Node
	// Observer is told whom records were served to.
	Observer event.Observer
	// Coordinates tells whether this node coordinates a group. It must take no lock.
	Coordinates func(group string) bool
	// Relays is set if other nodes' audits must be told what this one sees.
	Relays      bool
	NoFsync     bool
	MemoryBytes int64
}

// Auditor is safe for concurrent use once it is open. If the audit is off, it has nothing to hear or to say.
type Auditor struct {
	env     Env
	catalog *cluster.Catalog
	audit   *audit.Audit     // nil if it is off, and until Open
	history *history.History // nil if the audit is off
	// awaitRelay is nil unless the audit is open, and relays.
	awaitRelay func(*sched.Task)
	calls      calls
}

// New makes an auditor whose history can observe. The node must not have begun to lead.
func New(env Env) *Auditor {
	a := &Auditor{env: env, catalog: env.Node.Catalog}
	if config.AuditEnable.Get(env.Settings) {
		a.history = history.New(a.historyEnv())
	}
	a.declareCalls(env.Node.Calls)
	return a
}

// Observe is an event.Observer.
func (a *Auditor) Observe(at time.Time, e event.Event) {
	if a.history != nil && !audit.IsRoutine(e) {
		a.history.Observe(at, e)
	}
	if a.audit != nil {
		a.audit.Observe(at, e)
	}
}

// Open loads the audit. The node must have recovered, and not have begun to lead.
func (a *Auditor) Open(t *sched.Task) error {
	isOn := a.history != nil
	if _, err := a.env.Disk.List(datadir.Audit); !isOn && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	log, err := a.env.Node.OpenOwnLog(t, datadir.Audit, !a.env.NoFsync)
	if err != nil {
		return err
	}
	store := locallog.Store{Log: log}
	if !isOn {
		return audit.NoteSkippedRun(t, store)
	}
	env := audit.Env{
		Scope: a.env.Scope, Logger: a.env.Logger, Logs: logs{a.catalog}, Store: store, MemoryBytes: a.env.MemoryBytes,
		Delivered: func(e event.Delivered) { a.env.Observer.Emit(a.env.Scope.Host().Now(), e) },
		Committed: a.history.ObserveCommit,
	}
	if a.env.Relays {
		return a.openRelaying(t, env)
	}
	a.audit, err = audit.Open(t, env)
	return err
}

// Start has the history go on from what it has stored.
func (a *Auditor) Start(t *sched.Task) {
	if a.history == nil {
		history.Interrupt(t, a.historyEnv())
		return
	}
	a.history.Start(t, a.env.Scope)
}

// Close stores all that is known. The node must have stopped serving.
func (a *Auditor) Close(t *sched.Task) error {
	if a.audit == nil {
		return nil
	}
	err := a.audit.Close(t) // which reports the last deliveries
	a.history.Close(t)
	return err
}

// Report returns every node's findings, covering every request answered before the call. Nodes
// that are down have left copies of their findings, but perhaps not of the latest.
func (a *Auditor) Report(t *sched.Task, filter audit.Filter) (audit.Report, error) {
	if a.audit == nil {
		return audit.Report{}, ErrOff
	}
	if filter.Since > a.audit.Mark() {
		return audit.Report{}, audit.ErrUnknownMark
	}
	reports, down, err := a.calls.report.OnAll(t, filter)
	if err != nil {
		return audit.Report{}, err
	}
	return a.audit.Merge(t, reports, down)
}

// Mark sets a mark on every node, from which a later report can start.
func (a *Auditor) Mark(t *sched.Task) (int64, error) {
	if a.audit == nil {
		return 0, ErrOff
	}
	lastMarks, down, err := a.calls.readMark.OnAll(t, cluster.None{})
	if err != nil || len(down) > 0 {
		return 0, cmp.Or(err, markRefusal(down))
	}
	mark := audit.NextMark(slices.Max(lastMarks), t.Now())
	_, down, err = a.calls.setMark.OnAll(t, mark)
	return mark, cmp.Or(err, markRefusal(down))
}

// markRefusal is needed because a node that missed a mark would file its later findings before it.
func markRefusal(down []int32) error {
	if len(down) == 0 {
		return nil
	}
	return errcode.New(kerr.BrokerNotAvailable, "node %d is down, and a mark must reach every node; start it, or remove it from the cluster", down[0])
}

// Collect adds the audit's metrics to a scrape.
func (a *Auditor) Collect(s *metrics.Scrape) {
	if a.audit != nil {
		a.audit.Collect(s)
	}
}
