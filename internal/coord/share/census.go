package share

import (
	"time"

	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/share/state"
)

// Everything returns the state of all groups in the shards that are loaded. It waits for no commit.
func (s *Service) Everything(now time.Time) (entries []state.Entry) {
	for _, shard := range s.env.State.Shards() {
		_, _ = shard.Start(now, func(m *state.Machine, _ *coord.Op) { entries = append(entries, m.Entries()...) })
	}
	return entries
}
