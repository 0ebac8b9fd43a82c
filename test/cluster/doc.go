// Package cluster changes a cluster of real processes while it serves: it grows
// one from a single node, loses disks, adds and removes nodes, and restarts and upgrades them.
package cluster
