// Package replica keeps partitions, and the metadata, on a majority of nodes.
//
// Each partition is a Raft group, run by etcd's library. Raft's log is kept in the journal that all
// groups of a node share, so one sync serves them all. The partition's segments are the state
// machine, and show only what is committed. Raft's types do not leave this package.
//
// # A write
//
//  1. The leader's partition gives the batch its offsets, and passes it to the group (propose.go).
//  2. The group's next round proposes it, and sends the messages that Raft returns (ready.go).
//  3. Each replica appends the entry to its journal, and answers once that is synced (persist.go).
//     A large batch goes to the segment instead, and the journal gets a pointer (staging.go).
//  4. When a majority has answered, each replica applies the entry to its partition (apply.go).
//     On the leader that raises the high watermark, which acknowledges the write.
//
// # Where it differs from the usual use of Raft
//
// An idle group sends no heartbeats, as a node may have thousands of groups. Each node tells every
// other which groups it leads (claims.go), and the pings between nodes vouch for all of those claims
// at once. A follower is never ticked: it campaigns when no live node claims its group (election.go).
// Only elections and progress depend on this. Safety is Raft's alone.
//
// A group has no task of its own. A few workers run the rounds of all, and what concerns thousands of groups
// at once is paced (scheduler.go), as are campaigns (turns.go).
//
// A node that is alive may still be unable to store, or to serve. Its pings say so (health.go), and leaders
// go by that when they hand over, and when they decide whether to take writes (admission.go).
//
// A snapshot holds no records. It says how far the leader's segments go, and a follower copies that
// far before it accepts the snapshot (catchup.go, and ship.go for the leader's side). Copies take turns
// (lanes.go), and fetch their pieces within a window (pieces.go) and Kafka's throttles (throttle.go).
//
// A replica whose segments are damaged gives up the lead, and mends them from another (mend.go).
//
// The scripts in testdata show all this at work, message by message.
package replica
