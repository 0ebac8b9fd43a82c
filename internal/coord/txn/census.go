package txn

import (
	"time"

	"github.com/weirmq/weir/internal/coord"
)

// CountOpen counts the transactions that have begun and are not complete, in the shards
// that are loaded, and gives the age of the oldest. It waits for no commit.
func (c *Coordinator) CountOpen(now time.Time) (count int64, oldest time.Duration) {
	for _, shard := range c.runtime.Shards() {
		_, _ = shard.Start(now, func(m *machine, _ *coord.Op) {
			for _, x := range m.byID { // unordered: a count and a maximum
				if x.State == Ongoing || x.completing() {
					count++
					if x.StartedAtMillis >= 0 {
						oldest = max(oldest, now.Sub(time.UnixMilli(x.StartedAtMillis)))
					}
				}
			}
		})
	}
	return count, oldest
}
