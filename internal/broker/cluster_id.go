package broker

import (
	"cmp"
	"fmt"

	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
)

// newClusterID is the id of a cluster that this node begins.
func (b *Broker) newClusterID() string {
	drawn := meta.FormatID(meta.NewID(b.host))
	return cmp.Or(config.ClusterID.Get(b.options.Settings), drawn)
}

// checkClusterID refuses a directory or a node that belongs to another cluster than the settings name.
func (b *Broker) checkClusterID(holder, id string) error {
	if given := config.ClusterID.Get(b.options.Settings); given != "" && id != "" && given != id {
		return fmt.Errorf("%s belongs to cluster %s, and cluster.id (or CLUSTER_ID) is %s; if it is the right one, give that id or none", holder, id, given)
	}
	return nil
}
