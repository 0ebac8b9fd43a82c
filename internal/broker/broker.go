package broker

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/weirmq/weir/internal/audit/auditor"
	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/eventcount"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord/coordinators"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/security/credential"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/partition"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// Broker is one node. It and its parts are safe for concurrent use.
type Broker struct {
	// Catalog has the metadata, and this node's logs.
	*cluster.Catalog
	Node         *cluster.Node
	Coordinators *coordinators.Set
	Auditor      *auditor.Auditor
	Authorizer   *api.Authorizer
	Connections  *conn.Server

	options Options
	// Close ends these in order, so that each outlives its users.
	serving    *sched.Scope // listeners and connections
	background *sched.Scope // coordinators and housekeeping

	disk      *datadir.Guard
	store     *seglog.Store
	budgets   budgets
	observers observers
	counts    *eventcount.Counts
	scrubbed  scrubProgress
	// handlers is the way in for a request that came over no connection.
	handlers     *api.Table
	askNode      cluster.Call[askedRequest, []byte]
	askIntegrity cluster.Call[cluster.None, Integrity]
}

// observers are told of every event, in their order. The list is complete before the first event.
type observers []event.Observer

func (all *observers) observe(at time.Time, e event.Event) {
	for _, observer := range *all {
		observer.Emit(at, e)
	}
}

// Open recovers a node from its disk. The caller then has it Join, and Serve.
func Open(t *sched.Task, options Options) (*Broker, error) {
	guard := datadir.NewGuard(options.Scope.Host(), options.Disk)
	options.Disk = guard
	if err := datadir.Prepare(t, options.Disk); err != nil {
		return nil, err
	}
	options.Settings = options.fittedSettings()
	b := &Broker{options: options, disk: guard, serving: options.Scope.Child(), background: options.Scope.Child(), budgets: options.budgets()}
	if err := b.assemble(t); err != nil {
		return nil, err
	}
	if err := b.recover(t); err != nil {
		b.stopTasks(t)
		b.Node.Abandon(t)
		return nil, err
	}
	b.Connections.SetHandler(b.handlerOfConnections(), servedAPIs())
	b.Auditor.Start(t)
	b.Node.Start()
	b.Coordinators.Start(b.background)
	b.startHousekeeping()
	return b, nil
}

// assemble makes the parts, and starts none.
func (b *Broker) assemble(t *sched.Task) (err error) {
	o := &b.options
	host := o.Scope.Host()
	observe := b.observers.observe
	b.store = seglog.NewStore(host, o.Disk, o.Logger, o.maxOpenFiles())
	b.store.Inflating = batch.NewPool(o.inflatingBatches())

	b.Node, err = cluster.New(t, cluster.Env{
		Scope: o.Scope, Background: b.background, Serving: b.serving, Logger: o.Logger, Observer: observe, RaftObserver: o.Observer,
		Settings: o.Settings, Disk: b.disk, NoFsync: o.NoFsync, SegmentBytes: o.SegmentBytes, Peers: o.Cluster,
		TableBytes: o.tableBytes(), UncommittedBytes: o.uncommittedBytes(),
		Storage: partition.Env{Scope: o.Scope.Child(), Store: b.store, Observer: observe, Producers: b.budgets.producers},
	})
	if err != nil {
		return err
	}
	b.Catalog = b.Node.Catalog
	b.Coordinators = coordinators.New(coordinators.Env{
		Background: b.background, Serving: b.serving, Logger: o.Logger, Observer: observe, Node: b.Node,
		Inflating: b.store.Inflating, Budgets: b.budgets.Budgets, NeedsRepair: o.runsAlone(),
	})
	b.Auditor = auditor.New(auditor.Env{
		Scope: b.background, Logger: o.Logger, Settings: o.Settings, Disk: o.Disk, Node: b.Node, Observer: observe,
		Coordinates: b.Coordinators.Groups.Coordinates, Relays: !o.runsAlone(), NoFsync: o.NoFsync, MemoryBytes: o.auditBytes(),
	})
	b.Authorizer = api.NewAuthorizer(host, o.Logger, o.Settings, b.Catalog)
	b.Connections = conn.NewServer(conn.Env{
		Scope: b.serving, Logger: o.Logger, Observer: observe, Limits: conn.LimitsFor(o.memoryBytes(), o.maxSockets(), o.Settings), Settings: b.Settings, LookUpHost: o.LookUpHost,
		Credentials: func(user string) []credential.Credential { return b.Image().Credentials(user) },
		OnClose: func(now time.Time, connection uint64) {
			b.Coordinators.Shares.Service.Disconnected(now, connection)
			b.Node.ReadReports.Disconnected(connection)
		},
	})
	b.handlers = api.NewTable(b.Authorizer, b.routes())
	b.askNode = cluster.Declare(b.Node.Calls, "ask", b.serveAsked)
	b.askIntegrity = cluster.Declare(b.Node.Calls, "integrity", b.serveIntegrity)

	b.counts = eventcount.New()
	b.observers = observers{b.Auditor.Observe, b.counts.Observe, o.Observer}
	return b.Connections.CheckHostsExist(t, config.MaxConnectionsOverrides.Get(o.Settings))
}

// runsAlone is asked only here, where the parts are chosen.
func (o *Options) runsAlone() bool { return o.Cluster == nil }

func (b *Broker) recover(t *sched.Task) error {
	if err := b.Node.Recover(t); err != nil {
		return b.withRemedy(err)
	}
	if err := b.Auditor.Open(t); err != nil {
		return b.withRemedy(err)
	}
	if err := b.Node.Lead(t); err != nil {
		return err
	}
	if b.options.runsAlone() { // no replicated log loses what it has committed
		return b.Coordinators.Repair(t)
	}
	return nil
}

// withRemedy adds the advice for a damaged log without which a member of a cluster cannot start.
func (b *Broker) withRemedy(err error) error {
	if _, isDamage := errors.AsType[*seglog.DamageError](err); isDamage && b.store.InCluster.Load() {
		return fmt.Errorf("%w; %s", err, datadir.Rejoin)
	}
	return err
}

// Join returns once the node has caught up with its cluster's metadata, and the cluster
// knows its listeners. That takes a majority.
func (b *Broker) Join(t *sched.Task, listeners ...conn.Listener) error {
	var endpoints []cluster.Endpoint
	for _, l := range listeners {
		endpoint := cluster.Endpoint{Listener: l.Name, Host: l.AdvertisedHost, Port: int32(cmp.Or(l.AdvertisedPort, l.Addr().Port()))}
		if address := l.Addr().Addr(); endpoint.Host == "" && !address.IsUnspecified() {
			endpoint.Host = address.String()
		}
		endpoints = append(endpoints, endpoint)
	}
	return b.Node.Join(t, endpoints)
}

// Serve accepts clients until Close, which also closes the listeners. It does not wait.
func (b *Broker) Serve(listeners ...conn.Listener) { b.Connections.Serve(listeners...) }

// NodeID is this node's id.
func (b *Broker) NodeID() int32 { return b.Node.Router.Self() }

// EachRecord is stored.Each within the node's pool for inflating.
func (b *Broker) EachRecord(t *sched.Task, stored batch.Batch, visit func(*batch.Record) bool) error {
	return b.store.Inflating.Each(t, stored, visit)
}

// Close hands over what the node leads, disconnects clients, syncs every log and records where
// recovery may begin, so that the next start scans nothing.
func (b *Broker) Close(t *sched.Task) error {
	b.depart(t)
	b.stopTasks(t)
	auditErr := b.Auditor.Close(t)
	return errors.Join(b.Node.Close(t), auditErr)
}

// depart takes no new clients, and keeps the present ones long enough to send them to the new
// leaders. franz-go fails a write whose connection closes before it has had any answer.
func (b *Broker) depart(t *sched.Task) {
	const lingersPerTimeout = 4
	leaveAt := t.Now().Add(b.Node.Router.FailureTimeout() / lingersPerTimeout)
	b.Connections.StopAccepting()
	b.Node.HandOver(t)
	if linger := leaveAt.Sub(t.Now()); linger > 0 && b.Connections.HasConnections() {
		_ = t.Sleep(linger)
	}
	b.serving.Stop(t)
	b.Node.Disconnect(t)
}

func (b *Broker) stopTasks(t *sched.Task) {
	b.serving.Stop(t)
	b.background.Stop(t)
}
