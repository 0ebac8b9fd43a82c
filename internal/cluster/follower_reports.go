package cluster

import (
	"maps"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
)

// ReadReports has a partition's leader observe what consumers do at its followers. It is safe for concurrent use.
//
// A follower sends no record before the leader has emitted the event for it. So the leader's observers see every
// read of the partition, and see it before the commit that it leads to, just as if the leader had served it.
// Only offsets travel, and the records stay in their rack.
//
// The leader gives each follower's connection a number of its own, and emits its end when the follower
// reports that, or when the link to the follower comes or goes.
type ReadReports struct {
	env     *Env
	catalog *Catalog
	view    View
	call    Call[readReport, []bool]

	mu sched.Mutex // guards all below
	// leadersTold has, for each of this node's connections, the leaders that know of it.
	leadersTold map[uint64][]int32
	// clients has, by follower and by its number for a connection, the client as this node's events name it.
	clients     map[int32]map[uint64]event.Client
	connections uint64 // that have been given a number
}

// Read is what a consumer has asked of a follower, or is about to get.
type Read struct {
	Partition   PartitionID `json:"Partition"`
	LeaderEpoch int32       `json:"LeaderEpoch"`
	Offset      int64       `json:"Offset"`
	// NamesOffset is set unless a fetch session has remembered the offset, or it has been reported.
	NamesOffset bool `json:"NamesOffset,omitempty"`
	// NextOffset is where the records end that are to be sent, or 0 if there are none.
	NextOffset    int64 `json:"NextOffset,omitempty"`
	ReadCommitted bool  `json:"ReadCommitted,omitempty"`
}

type readReport struct {
	Client           event.Client `json:"Client"`
	Reads            []Read       `json:"Reads"`
	HasClosedSession bool         `json:"HasClosedSession,omitempty"`
	HasDisconnected  bool         `json:"HasDisconnected,omitempty"`
}

func newReadReports(n *Node) *ReadReports {
	r := &ReadReports{env: &n.env, catalog: n.Catalog, view: n.Router, leadersTold: map[uint64][]int32{}, clients: map[int32]map[uint64]event.Client{}}
	r.mu.Init(n.env.Scope.Host(), sched.RankLeaf)
	r.call = Declare(n.Calls, "partition.reads", r.observe)
	n.Listen(Listener{OnNode: func(node int32, _ bool) { r.forgetClientsOf(node) }})
	return r
}

// Report returns, for each read, whether the node has observed it as the partition's leader in that epoch.
func (r *ReadReports) Report(t *sched.Task, leader int32, client event.Client, reads []Read) []bool {
	r.mu.Lock()
	if told := r.leadersTold[client.Connection]; !slices.Contains(told, leader) {
		r.leadersTold[client.Connection] = append(told, leader)
	}
	r.mu.Unlock()
	var areObserved []bool
	var err error
	// The other partitions of the Fetch wait meanwhile.
	sched.Within(t, "report", failoverPatience(r.view), func(t *sched.Task) {
		areObserved, err = r.call.On(t, leader, readReport{Client: client, Reads: reads})
	})
	if err != nil || len(areObserved) != len(reads) {
		return make([]bool, len(reads))
	}
	return areObserved
}

// SessionClosed is for a client that has closed its fetch session on this node.
func (r *ReadReports) SessionClosed(t *sched.Task, client event.Client) {
	r.mu.Lock()
	leaders := r.leadersTold[client.Connection]
	r.mu.Unlock()
	r.tellAll(t, leaders, readReport{Client: client, HasClosedSession: true})
}

// Disconnected is for a connection to this node that has ended. It does not wait.
func (r *ReadReports) Disconnected(connection uint64) {
	r.mu.Lock()
	leaders := r.leadersTold[connection]
	delete(r.leadersTold, connection)
	r.mu.Unlock()
	if len(leaders) > 0 {
		report := readReport{Client: event.Client{Connection: connection}, HasDisconnected: true}
		r.env.Background.Go("reader gone", func(t *sched.Task) { r.tellAll(t, leaders, report) })
	}
}

func (r *ReadReports) tellAll(t *sched.Task, leaders []int32, report readReport) {
	sched.FanOut(t, "reader's end", len(leaders), len(leaders), func(t *sched.Task, i int) {
		_, _ = r.call.On(t, leaders[i], report) // a leader that has lost the link forgets the client by itself
	})
}

// observe is the leader's side.
func (r *ReadReports) observe(t *sched.Task, follower int32, report readReport) (areObserved []bool, err error) {
	client := r.clientOf(follower, report)
	for _, read := range report.Reads {
		areObserved = append(areObserved, r.emit(t.Now(), client, read))
	}
	if report.HasClosedSession {
		r.env.Observer.Emit(t.Now(), event.FetchSessionClosed{Client: client})
	}
	if report.HasDisconnected {
		r.env.Observer.Emit(t.Now(), event.Disconnected{Client: client})
	}
	return areObserved, nil
}

func (r *ReadReports) emit(now time.Time, client event.Client, read Read) (leads bool) {
	p, err := r.catalog.PartitionAt(WithID(read.Partition.TopicID), read.Partition.Index, read.LeaderEpoch)
	if err != nil {
		return false
	}
	if read.NamesOffset {
		p.EmitFetching(now, r.env.Observer, client, read.Offset)
	}
	if read.NextOffset > 0 {
		r.env.Observer.Emit(now, event.Served{
			Client: client, Partition: p.Name(), FetchOffset: read.Offset, LastOffset: read.NextOffset - 1, ReadCommitted: read.ReadCommitted,
			MayHoldTransactions: !p.IsDense(),
		})
	}
	return true
}

// clientOf returns a report's client with this node's number for its connection.
func (r *ReadReports) clientOf(follower int32, report readReport) event.Client {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.clients[follower] == nil {
		r.clients[follower] = map[uint64]event.Client{}
	}
	clients, theirs := r.clients[follower], report.Client.Connection
	client, isKnown := clients[theirs]
	if !isKnown {
		r.connections++
		client = report.Client.AtFollower(r.connections)
		clients[theirs] = client
	}
	if report.HasDisconnected {
		delete(clients, theirs)
	}
	return client
}

func (r *ReadReports) forgetClientsOf(follower int32) {
	r.mu.Lock()
	clients := r.clients[follower]
	delete(r.clients, follower)
	r.mu.Unlock()
	for _, theirs := range slices.Sorted(maps.Keys(clients)) {
		r.env.Observer.Emit(r.env.Scope.Host().Now(), event.Disconnected{Client: clients[theirs]})
	}
}
