package audit

import (
	"github.com/weirmq/weir/internal/partition"
	"github.com/weirmq/weir/internal/sched"
)

// HoldsRecordsFrom reports whether a reader at offset has anything left to read, or may
// have. Markers, aborted records and compaction's holes do not count.
func HoldsRecordsFrom(t *sched.Task, p *partition.Partition, offset int64) bool {
	bounds := p.Bounds()
	rest := span{max(offset, bounds.Start), bounds.HighWatermark}
	if p.IsDense() {
		return !rest.empty()
	}
	found := surveyLog(t, p, rest)
	return len(found.live)+len(found.unsure) > 0
}
