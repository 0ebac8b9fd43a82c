// Package cluster is a node's place among the nodes: the metadata, the logs that it keeps, who leads
// each partition, and calls to other nodes. One node is a cluster of one, and nothing above this
// package knows the difference.
//
// A [Node] has four parts, and a user takes only those that it needs:
//
//   - [Catalog] has the present metadata and this node's logs.
//   - [Router] says who leads and who is alive, from a [View].
//   - [Controller] changes the metadata.
//   - [Calls] carries work to a node, or to a partition's leader.
//
// Behind them is one of two memberships. solo leads everything, and commits to its own disk with no
// Raft, which is why one node is fast. member (the files member*.go) joins other nodes, and runs a
// Raft group for the metadata and for each partition.
package cluster
