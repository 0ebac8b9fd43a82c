package partition

import (
	"errors"
	"fmt"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// Replicate says that other nodes hold the partition too. onDamage is called whenever damage is found, and must not wait.
func (p *Partition) Replicate(onDamage func()) { p.log().Replicate(onDamage) }

// Damage is the first fault that is known in the partition's files, or nil. It takes no lock.
func (p *Partition) Damage() error { return p.log().Damage() }

// Condemn gives up a replica that lacks what it must hold, until Replace. Nothing may be using it yet.
func (p *Partition) Condemn(cause error) { p.log().Condemn(cause) }

// IsCondemned tells whether the replica is of no use until Replace. It takes no lock.
func (p *Partition) IsCondemned() bool { return p.log().IsCondemned() }

// OpenReplica is Open for a partition that other nodes hold too. If it meets damage, it returns a
// partition that is empty and condemned, and leaves the files as they are.
func OpenReplica(t *sched.Task, env Env, spec Spec, config *Config) (*Partition, error) {
	p := newPartition(env, spec, config)
	log, err := seglog.OpenOrCondemn(t, env.Store, spec.Dir, (*recoverable)(p), config.layout())
	if err != nil {
		return nil, err
	}
	if !log.IsCondemned() {
		return p.resume(t, log)
	}
	p.state = logState{}
	p.current.Store(log)
	return p, nil
}

// Scrub verifies the partition's files, and calls pace with the bytes of each step. A replica's
// group mends what it finds. Any other partition gets what mending needs no second copy.
func (p *Partition) Scrub(t *sched.Task, pace func(bytes int64) error) error {
	log := p.log()
	if err := log.Scrub(t, pace); err != nil {
		return err
	}
	if log.Damage() != nil && !log.IsReplicated() {
		_ = p.Patch(t, nil) // the damage has been reported, and stays known if this fails
	}
	return nil
}

// Patch mends damage in place, from other replicas. seglog.ErrNeedsCopy means that only Replace can. Only one task at a time may call it.
func (p *Partition) Patch(t *sched.Task, sources []seglog.Source) error {
	patched, err := p.log().Patch(t, sources)
	p.mendIfNeeded() // a sync may have failed
	if patched && err == nil {
		p.env.Store.Mends.InPlace.Add(1)
	}
	return err
}

// ErrCopyBehind refuses a copy that lacks some of what the replica has applied.
var ErrCopyBehind = errors.New("the source has yet to apply all that this replica has")

// Replace is Import for a damaged replica. It takes only a copy whose start and end have reached the
// offsets given and the replica's own, and for which the disk has room beside the damaged files.
func (p *Partition) Replace(t *sched.Task, start, end int64, manifest []byte, read seglog.StreamReader) error {
	parsed, err := seglog.ParseManifest(manifest)
	if err != nil {
		return fmt.Errorf("%w: its manifest: %w", seglog.ErrBadCopy, err)
	}
	own := p.Bounds()
	copyStart, copyEnd := parsed.Range()
	if copyStart < max(start, own.Start) || copyEnd < max(end, own.HighWatermark, p.log().Reached()) {
		return ErrCopyBehind
	}
	if err := p.env.Store.CheckRoomFor(parsed); err != nil {
		return err
	}
	if err := p.Import(t, manifest, read); err != nil {
		return err
	}
	p.env.Store.Mends.ByCopy.Add(1)
	return nil
}
