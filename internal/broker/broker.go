package broker

import (
	"errors"
	"log/slog"
	"math"
	"net/netip"
	"sync/atomic"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/audit/history"
	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/journal"
	"github.com/weirmq/weir/internal/storage/partition"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// Options is what a node is made of.
type Options struct {
	// Scope is the parent of the node's tasks, and so chooses the host.
	Scope    *sched.Scope
	Disk     sys.FS
	Settings config.Values
	// NoFsync acknowledges writes once the kernel has them. Metadata is synced regardless.
	NoFsync bool
	Logger  *slog.Logger
	// Observer and Faults may be nil.
	Observer event.Observer
	Faults   fault.Hook
	// MaxDescriptors, if it is above 0, is how many files and sockets may be open together.
	MaxDescriptors int
	// MemoryBytes, if it is above 0, is the memory that the process may use.
	MemoryBytes int64
	// SegmentBytes, if it is above 0, replaces every log's segment size. It lets a test
	// go below the smallest that the setting allows.
	SegmentBytes int64
	// LookUpHost, if it is set, finds the addresses of a host's name.
	LookUpHost func(t *sched.Task, name string) ([]netip.Addr, error)
	// Cluster is nil for one node.
	Cluster *ClusterOptions
}

// Log files get a quarter of the descriptors at most, and connections leave them
// that and a reserve. With none to spare, no segment could be opened and no directory synced.
const descriptorShares, maxReservedDescriptors = 4, 256

func (o *Options) maxOpenFiles() int {
	files := config.MaxOpenSegmentFiles.Get(o.Settings)
	if o.MaxDescriptors > 0 {
		files = min(files, max(o.MaxDescriptors/descriptorShares, 1))
	}
	return files
}

func (o *Options) maxSockets() int {
	if o.MaxDescriptors <= 0 {
		return math.MaxInt
	}
	return o.MaxDescriptors - o.maxOpenFiles() - min(o.MaxDescriptors/descriptorShares, maxReservedDescriptors)
}

// Broker is one node. Its methods are safe for concurrent use.
type Broker struct {
	options  Options
	host     sched.Host
	logger   *slog.Logger
	nodeID   int32
	onlyNode []int32 // nodeID, as a list of replicas

	// Close ends these in order, so that each outlives its users.
	serving    *sched.Scope // listeners and connections
	accepting  *sched.Scope // within serving
	background *sched.Scope // coordinators and housekeeping
	storage    partition.Env
	journal    *journal.Journal

	cluster       *cluster // nil on one node
	metadataLog   metadataLog
	ownLogs       []*partition.Partition
	audit         *audit.Audit     // nil if it is off
	history       *history.History // nil if the audit is off
	catalog       atomic.Pointer[catalog]
	coordinators  []*coordinator
	groups        *coord.Runtime[*group.Machine]
	shares        shares
	deletionHooks []deletionHook
	producerIDs   producerIDs
	transactions  *txn.Coordinator

	authorizer    authorizer
	connections   connectionTable
	fetchSessions fetchSessionCache
	counts        counts

	passwordChecks *sched.Semaphore
	budgets        budgets
	addressLimits  atomic.Pointer[addressLimits]
}

// Open recovers a node from its disk. The caller then has it Join, and Serve.
func Open(t *sched.Task, options Options) (*Broker, error) {
	options.Disk = datadir.NewGuard(options.Scope.Host(), options.Disk)
	if err := datadir.Prepare(t, options.Disk); err != nil {
		return nil, err
	}
	options.Settings = options.fittedSettings()
	host := options.Scope.Host()
	b := &Broker{
		options: options, host: host, logger: options.Logger,
		nodeID:  int32(config.NodeID.Get(options.Settings)),
		serving: options.Scope.Child(), background: options.Scope.Child(),
		storage: partition.Env{
			Scope:    options.Scope.Child(),
			Store:    seglog.NewStore(host, options.Disk, options.Logger, options.maxOpenFiles()),
			Observer: options.Observer,
		},
	}
	if err := b.openAuthorizer(); err != nil {
		return nil, err
	}
	b.onlyNode, b.accepting = []int32{b.nodeID}, b.serving.Child()
	self, err := b.readIdentity(t)
	if err != nil {
		return nil, err
	}
	b.observeForAudit()
	b.observeForMetrics()
	b.observeForHistory()
	b.producerIDs.init()
	b.passwordChecks = sched.NewSemaphore(maxPasswordChecks)
	b.connections.init(host, options.limits())
	b.storage.Store.Inflating = batch.NewPool(b.connections.limits.inflatingBatches)
	if err := b.checkHostsExist(t, b.options.Settings); err != nil {
		return nil, err
	}
	b.makeBudgets()
	b.fetchSessions.init(host, config.FetchSessionSlots.Get(options.Settings), b.connections.limits.sessionPartitions)
	b.addCoordinators()

	if err := b.openJournal(t); err != nil {
		b.stop(t, b.serving, b.background, b.storage.Scope)
		return nil, err
	}
	if options.Cluster != nil {
		b.cluster, err = b.newCluster(self, options.Observer)
	}
	if err == nil {
		err = b.recover(t)
	}
	if err != nil {
		b.stop(t, b.serving, b.background)
		b.stopReplicas(t)
		b.stop(t, b.storage.Scope)
		_ = b.journal.Close(t) // nothing in it was acknowledged to a client
		b.storage.Store.Close()
		return nil, err
	}
	if b.cluster != nil {
		b.cluster.replicas.Started()
	}
	b.journal.Started()
	b.startHousekeeping()
	b.startHistory(t)
	if b.cluster != nil {
		b.cluster.start()
	}
	return b, nil
}

// addCoordinators runs before anything is recovered. They load in this order.
func (b *Broker) addCoordinators() {
	b.addGroupCoordinator()
	b.addTransactionCoordinator()
	b.addShareCoordinator()
}

func (b *Broker) recover(t *sched.Task) error {
	loaded, err := b.openMetadata(t)
	if err != nil {
		return err
	}
	if err := b.openPartitions(t, loaded.image, loaded.deleted); err != nil {
		return err
	}
	if err := b.openAudit(t); err != nil {
		return err
	}
	defer b.background.Go("metadata", b.followMetadata)
	switch {
	case b.cluster == nil:
		return b.leadCoordinators(t)
	case b.cluster.identity.Load().isMember():
		return b.cluster.openReplicas(t)
	}
	return nil
}

// Close hands over what the node leads, disconnects clients, syncs every log and records where recovery may begin,
// so that the next start scans nothing.
func (b *Broker) Close(t *sched.Task) error {
	if b.cluster != nil {
		b.cluster.depart(t)
	}
	b.stop(t, b.serving, b.background)
	auditErr := b.closeAudit(t)
	b.closeHistory(t)
	partitions := b.everyLog()
	failures := make([]error, len(partitions))
	sched.FanOut(t, "close", len(partitions), diskWidth, func(t *sched.Task, i int) {
		failures[i] = partitions[i].Checkpoint(t, t.Now())
	})
	journalErr := b.closeJournal(t)
	b.stop(t, b.storage.Scope)
	b.storage.Store.Close()
	return errors.Join(errors.Join(failures...), journalErr, auditErr)
}

func (b *Broker) stopReplicas(t *sched.Task) {
	if b.cluster != nil {
		b.stop(t, b.cluster.networking, b.cluster.replicating)
	}
}

func (b *Broker) stop(t *sched.Task, scopes ...*sched.Scope) {
	for _, scope := range scopes {
		scope.Cancel()
		scope.Join(t)
	}
}

func (b *Broker) emit(e event.Event) {
	if b.options.Observer != nil {
		b.options.Observer(b.host.Now(), e)
	}
}
