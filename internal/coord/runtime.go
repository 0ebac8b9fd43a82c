package coord

import (
	"errors"
	"math"
	"sync/atomic"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/partition"
	"github.com/weirmq/weir/internal/sched"
)

// loadWidth is how many shards load at once.
const loadWidth = 4

// Runtime is one coordinator: a shard for each partition of its internal topic.
type Runtime[M Machine] struct {
	env        Env
	newMachine func(index int32) M
	shards     atomic.Pointer[[]*Shard[M]]
}

// NewRuntime returns a coordinator that has no shards yet.
func NewRuntime[M Machine](env Env, newMachine func(index int32) M) *Runtime[M] {
	return &Runtime[M]{env: env, newMachine: newMachine}
}

// Lead loads a shard for each partition of the topic. It is called once.
func (r *Runtime[M]) Lead(t *sched.Task, logs []*partition.Partition) error {
	shards := make([]*Shard[M], len(logs))
	for i, log := range logs {
		shards[i] = NewShard(r.env, log, func() M { return r.newMachine(int32(i)) })
	}
	r.shards.Store(&shards)
	failures := make([]error, len(shards))
	sched.FanOut(t, "load", len(shards), loadWidth, func(t *sched.Task, i int) { failures[i] = shards[i].Load(t) })
	return errors.Join(failures...)
}

// Shards lists the shards by partition. It is empty until the topic exists.
func (r *Runtime[M]) Shards() []*Shard[M] {
	if shards := r.shards.Load(); shards != nil {
		return *shards
	}
	return nil
}

// ShardFor returns the shard that owns key.
func (r *Runtime[M]) ShardFor(key string) (*Shard[M], error) {
	shards := r.Shards()
	if len(shards) == 0 {
		return nil, kerr.NotCoordinator
	}
	return shards[PartitionFor(key, len(shards))], nil
}

// Do runs an operation on the shard that owns key; see Shard.Do.
func (r *Runtime[M]) Do(t *sched.Task, key string, operation func(M, *Op)) error {
	shard, err := r.ShardFor(key)
	if err != nil {
		return err
	}
	return shard.Do(t, operation)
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
