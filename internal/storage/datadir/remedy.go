package datadir

import "github.com/weirmq/weir/internal/base/sys"

// Rejoin is the remedy for a node of a cluster whose directory cannot be used. A backup or a
// salvage would leave it without votes and writes that the other nodes rely on.
const Rejoin = "empty the data directory, and the node will copy from the others every partition that has a replica there"

// InCluster tells whether a directory belongs to a member of a cluster.
func InCluster(disk sys.FS) bool {
	node, _, _ := ReadNode(disk) // a start reports that fault itself
	return node.Serial > 0
}

// Remedy is the advice for a directory that cannot be used: Rejoin in a cluster, and otherwise the one given.
func Remedy(disk sys.FS, alone string) string {
	if InCluster(disk) {
		return Rejoin
	}
	return alone
}

// RestoreOrSalvage is the usual remedy for a node that runs alone.
const RestoreOrSalvage = "restore the data directory from a backup, or see `weir check` and `weir salvage`"
