// Package cluster changes a cluster of real processes while it serves: it grows
// one from a single node, loses disks, adds and removes nodes, and restarts and upgrades them.
// It also gives them lasting faults: a broken link, full disks, and nodes that are down or frozen.
package cluster
