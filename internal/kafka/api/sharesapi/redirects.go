package sharesapi

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/kafka/api"
)

// shareRedirects gathers the leaders that a ShareFetch or ShareAcknowledge response points to.
type shareRedirects []api.Address

// hint returns a row's current leader. Clients follow it only after NOT_LEADER_OR_FOLLOWER,
// where -1 makes them back off; elsewhere Kafka leaves zeros.
func (r *shareRedirects) hint(h *handlers, c api.Call, topicID [16]byte, index int32, codes ...int16) (id, epoch int32) {
	if !slices.Contains(codes, kerr.NotLeaderForPartition.Code) {
		return 0, 0
	}
	leader, epoch, ok := h.Addresses.Leader(c, cluster.WithID(topicID), index)
	if !ok || leader.ID == h.Router.Self() {
		return -1, -1
	}
	if !slices.ContainsFunc(*r, func(known api.Address) bool { return known.ID == leader.ID }) {
		*r = append(*r, leader)
	}
	return leader.ID, epoch
}
