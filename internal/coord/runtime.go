package coord

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/partition"
)

// loadWidth is how many shards load at once.
const loadWidth = 4

// Runtime is one coordinator: a shard for each partition of its internal topic that this node leads.
type Runtime[M Machine] struct {
	env        Env
	newMachine func(index int32) M
	shards     atomic.Pointer[[]*Shard[M]] // by partition; nil where another node leads
}

// NewRuntime returns a coordinator that has no shards yet.
func NewRuntime[M Machine](env Env, newMachine func(index int32) M) *Runtime[M] {
	r := &Runtime[M]{env: env, newMachine: newMachine}
	r.shards.Store(new([]*Shard[M]))
	return r
}

// Lead is given the topic's partitions, with nil for each that this node does not lead,
// whenever they change. It unloads the shards of earlier terms and loads those of new
// ones. Calls must not overlap.
func (r *Runtime[M]) Lead(t *sched.Task, logs []*partition.Partition) error {
	shards := make([]*Shard[M], len(logs))
	copy(shards, *r.shards.Load())
	var added []*Shard[M]
	for i, log := range logs {
		if shards[i] != nil && shards[i].log != log {
			shards[i].Unload()
			shards[i] = nil
		}
		if shards[i] == nil && log != nil {
			shards[i] = NewShard(r.env, log, func() M { return r.newMachine(int32(i)) })
			added = append(added, shards[i])
		}
	}
	r.shards.Store(&shards)
	if len(added) > 0 && r.env.CatchUp != nil {
		if err := r.env.CatchUp(t); err != nil {
			return err
		}
	}
	failures := make([]error, len(added))
	sched.FanOut(t, "load", len(added), loadWidth, func(t *sched.Task, i int) {
		if err := added[i].Load(t); err != nil && !added[i].log.Deposed() {
			failures[i] = err
			added[i].scope.Go("reload", added[i].reload)
		}
	})
	return errors.Join(failures...)
}

// Shards lists this node's shards, in the order of their partitions.
func (r *Runtime[M]) Shards() []*Shard[M] {
	return slices.DeleteFunc(slices.Clone(*r.shards.Load()), func(s *Shard[M]) bool { return s == nil })
}

// Shard returns that of a partition, or NOT_COORDINATOR.
func (r *Runtime[M]) Shard(index int32) (*Shard[M], error) {
	if shards := *r.shards.Load(); int(index) < len(shards) && shards[index] != nil {
		return shards[index], nil
	}
	return nil, kerr.NotCoordinator
}

// ShardFor returns the shard that owns key, or NOT_COORDINATOR.
func (r *Runtime[M]) ShardFor(key string) (*Shard[M], error) {
	return r.Shard(PartitionFor(key, max(len(*r.shards.Load()), 1)))
}

// Do runs an operation on the shard that owns key; see Shard.Do.
func (r *Runtime[M]) Do(t *sched.Task, key string, operation func(M, *Op)) error {
	shard, err := r.ShardFor(key)
	if err != nil {
		return err
	}
	return shard.Do(t, operation)
}

// Gather runs an operation on each of this node's shards, and joins their results. It leaves
// out a shard that has gone to another node, which answers for it.
func Gather[M Machine, T any](t *sched.Task, r *Runtime[M], operation func(M, *Op) []T) (all []T, err error) {
	shards := r.Shards()
	results := make([][]T, len(shards))
	started := make([]Pending, len(shards))
	failures := make([]error, len(shards))
	for i, shard := range shards {
		started[i], failures[i] = shard.Start(t.Now(), func(m M, op *Op) { results[i] = operation(m, op) })
	}
	for i, pending := range started {
		if err := cmp.Or(failures[i], pending.Wait(t)); err == nil {
			all = append(all, results[i]...)
		} else if !errors.Is(err, kerr.NotCoordinator) {
			return nil, err
		}
	}
	return all, nil
}

// PartitionFor places a key where Kafka does: by Java's hash of the string.
func PartitionFor(key string, partitions int) int32 {
	var hash int32
	for _, r := range key {
		if high, low := utf16.EncodeRune(r); r > math.MaxUint16 {
			hash, r = 31*hash+high, low
		}
		hash = 31*hash + r
	}
	if hash == math.MinInt32 {
		return 0
	}
	return max(hash, -hash) % int32(partitions)
}
