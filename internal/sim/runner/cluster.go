package runner

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/sim/diary"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/sim/scenario"
	"github.com/weirmq/weir/internal/storage/partition"
)

var errNoLeader = errors.New("no node has that role now")

// cluster is the nodes of a scenario that has several.
type cluster struct {
	*node.Cluster
	links map[int32]*links
	cuts  []*cut
	// leaders has each partition's latest, which may have stepped down or died since.
	leaders      map[event.Partition]event.LeaderChanged
	coordinators map[diary.Coordinated]event.Partition // the keys have no partition
}

// newBroker makes the node or the cluster. Any node gives what clients need.
func (r *run) newBroker(world *simhost.World, observer event.Observer) (*node.Node, error) {
	spec := r.scenario.Cluster
	if spec == nil {
		return node.New(world, node.Options{Settings: r.scenario.Broker, Observer: observer})
	}
	settings := map[string]string{"default.replication.factor": strconv.Itoa(spec.Replicas())}
	for _, log := range []string{"offsets.topic", "transaction.state.log", "share.coordinator.state.topic"} {
		settings[log+".num.partitions"] = strconv.Itoa(spec.Nodes) // fifty Raft groups of each would add only time
	}
	maps.Copy(settings, r.scenario.Broker)
	c := &cluster{links: map[int32]*links{}, leaders: map[event.Partition]event.LeaderChanged{}, coordinators: map[diary.Coordinated]event.Partition{}}
	var err error
	c.Cluster, err = node.NewCluster(world, spec.Nodes, node.Options{Settings: settings, Observer: func(at time.Time, e event.Event) {
		if led, ok := e.(event.LeaderChanged); ok && led.Epoch >= c.leaders[led.Partition].Epoch {
			c.leaders[led.Partition] = led
		}
		observer(at, e)
	}})
	if err != nil {
		return nil, err
	}
	for _, n := range c.Nodes {
		c.links[n.ID] = &links{LinksChanged: diary.LinksChanged{Node: n.ID}}
	}
	r.cluster = c
	return c.Nodes[0], nil
}

// reviveBroker ends whatever has been done to the broker, and returns once all of it serves.
func (r *run) reviveBroker(t *sched.Task) error {
	if r.cluster != nil {
		for _, n := range r.cluster.Nodes {
			r.cluster.links[n.ID].heal()
			n.Process.Resume()
		}
		r.cluster.mend(func(*cut) bool { return true })
		return r.cluster.Start(t)
	} else if r.node.Process.Resume(); r.node.Broker == nil {
		return r.node.Start(t)
	}
	return nil
}

// furthest returns, for each partition of a topic, the copy that has the most. A tie
// goes to the leader.
func (r *run) furthest(topic string) []*partition.Partition {
	if r.cluster == nil {
		if r.node.Broker == nil {
			return nil
		}
		return r.node.Broker.Partitions(topic)
	}
	best := map[int32]*partition.Partition{}
	for _, n := range r.cluster.Nodes {
		if n.Broker == nil {
			continue
		}
		for _, p := range n.Broker.Replicas(topic) {
			if p == nil {
				continue
			}
			other := best[p.Name().Index]
			if other == nil {
				best[p.Name().Index] = p
			} else if ahead := p.Bounds().HighWatermark - other.Bounds().HighWatermark; ahead > 0 || ahead == 0 && r.cluster.leaders[p.Name()].Node == n.ID {
				best[p.Name().Index] = p
			}
		}
	}
	return slices.SortedFunc(maps.Values(best), func(a, b *partition.Partition) int { return cmp.Compare(a.Name().Index, b.Name().Index) }) // unordered: sorted here
}

// electCoordinators has the internal topics made and led before time 0, as on a cluster that is in use.
func (r *run) electCoordinators(t *sched.Task) error {
	var all []diary.Coordinated
	for _, g := range r.scenario.Groups {
		all = append(all, diary.Coordinated{Group: g.Name})
		if _, share := r.scenario.Reads(g.Name); share {
			if _, err := r.admin.ShareCoordinator(t, g.Name, [16]byte{1}, 0); err != nil { // any topic will do
				return err
			}
		}
	}
	for _, a := range r.scenario.Actors {
		if a.Transactional() {
			all = append(all, r.coordinated(scenario.Action{Actor: a.Name}))
		}
	}
	for _, of := range all {
		topic, find := meta.OffsetsTopic, r.admin.GroupCoordinator
		if of.Group == "" {
			topic, find = meta.TransactionsTopic, r.admin.TransactionCoordinator
		}
		if _, err := find(t, of.Group+of.TransactionalID); err != nil {
			return err
		}
		view, err := r.admin.Describe(t)
		if err != nil {
			return err
		}
		for _, described := range view.Topics {
			if *described.Topic == topic {
				r.cluster.coordinators[of] = event.Partition{Topic: topic, Index: coord.PartitionFor(of.Group+of.TransactionalID, len(described.Partitions))}
			}
		}
		of.Partition = r.cluster.coordinators[of]
		r.note(of)
	}
	return nil
}

func (r *run) coordinated(action scenario.Action) diary.Coordinated {
	if action.Group != "" {
		return diary.Coordinated{Group: action.Group}
	}
	return diary.Coordinated{TransactionalID: strings.TrimSpace(r.scenario.Actor(action.Actor).Config["transactional.id"])}
}

// controlNodes does an action to whichever nodes it now stands for. It does not wait.
func (r *run) controlNodes(action scenario.Action) (err error) {
	chosen := r.cluster.Nodes
	switch id, _ := strconv.Atoi(action.Node); action.Node {
	case scenario.AllNodes:
	case scenario.Leader:
		chosen, err = r.cluster.leaderOf(event.Partition{Topic: action.Topic, Index: action.Index()})
	case scenario.Coordinator:
		chosen, err = r.cluster.leaderOf(r.cluster.coordinators[r.coordinated(action)])
	default:
		chosen = chosen[id-1 : id]
	}
	for _, n := range chosen {
		action.Node, action.Actor = fmt.Sprint(n.ID), ""
		if err := r.controlNode(n, action); err != nil {
			r.note(diary.Administered{Action: action, Err: err})
		}
	}
	return err
}

func (c *cluster) leaderOf(p event.Partition) ([]*node.Node, error) {
	if led := c.leaders[p]; led.Leading && !c.Nodes[led.Node-1].Process.Dead() {
		return c.Nodes[led.Node-1 : led.Node], nil
	}
	return nil, errNoLeader
}

func (r *run) controlNode(n *node.Node, action scenario.Action) error {
	changed := func(status diary.Status) {
		r.note(diary.NodeChanged{Node: n.ID, Status: status})
		r.undoLater(action)
	}
	// A start waits for a majority, and a stop for its successors.
	later := func(work func(*sched.Task) error) {
		r.scope.Go(action.Do, func(t *sched.Task) {
			if err := work(t); err != nil && !errors.Is(err, node.ErrCrashed) && t.Err() == nil {
				r.note(diary.Administered{Action: action, Err: err})
			}
			r.mirror.changed.Notify()
		})
	}
	switch down := n.Process.Dead(); {
	case action.Do == scenario.CutOff || action.Do == scenario.Slow || action.Do == scenario.Heal:
		r.changeLinks(n, action)
	case action.Do == scenario.Start && !down:
		return errRunning
	case action.Do == scenario.Start:
		changed(diary.Running)
		later(n.Launch())
	case down:
		return errNotRunning
	case action.Do == scenario.Crash:
		n.Kill()
		changed(diary.Crashed)
	case action.Do == scenario.Pause:
		n.Process.Pause()
		changed(diary.Paused)
	case action.Do == scenario.Resume:
		n.Process.Resume()
		changed(diary.Resumed)
	default:
		n.Process.Resume()
		later(func(t *sched.Task) error {
			err := n.Stop(t)
			if err == nil {
				changed(diary.Stopped)
			}
			return err
		})
	}
	return nil
}
