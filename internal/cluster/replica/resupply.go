package replica

import (
	"bytes"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
)

// resupply finds in the journal the batches that a segment's failed sync has lost. Nothing
// replaces a committed entry, so of several at an offset that was applied, it is the last.
// Past that, the log holds copies from a leader, and the journal's batches may be ones that lost.
func (g *Group) resupply(t *sched.Task, visit func(batch.Batch) error) error {
	latest := map[int64]batch.Batch{}
	appliedEnd := g.appliedEnd.Load()
	syncedEnd := g.partition.SyncedEnd()
	err := g.node.env.Journal.Reread(t, g.key.inJournal(), func(payload []byte) error {
		r, err := decodeRecord(&kbin.Reader{Src: bytes.Clone(payload)})
		for _, e := range r.entries {
			b := batchOf(e)
			if isPointer(e) && r.id == g.id {
				p := pointerOf(e)
				delete(latest, p.Header.BaseOffset()) // that one lost, even if this one cannot be read
				if p.Header.NextOffset() > syncedEnd {
					b, _ = g.partition.ReadStaged(p.Place, p.Header) // the caller names what it did not get
				}
			}
			if b != nil && r.id == g.id && b.NextOffset() <= appliedEnd {
				latest[b.BaseOffset()] = b
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, offset := range slices.Sorted(maps.Keys(latest)) {
		if err := visit(latest[offset]); err != nil {
			return err
		}
	}
	return nil
}
