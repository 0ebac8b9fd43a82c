// Package witness turns the requests and responses that pass a proxy into the events that a broker would
// have emitted, so that the same audit and history can follow them. docs/proxy.md lists what differs.
//
// Two rules keep the events in an order that the audit can trust:
//
//   - A response is witnessed before it is passed on, so nothing that a client does comes before its cause.
//   - Before a member is told what it owns, the cluster is asked what the wire cannot show: who has
//     gone, who is there unseen, where the commits are, and where the logs end. inspect.go does that,
//     within the time that hold.go allows.
//
// connection.go is the way in. produce.go, fetch.go and topics.go follow records. group.go has the state of a
// group, which classic.go, heartbeats.go, commits.go and removals.go keep. transactions.go and the share*.go files follow the rest.
package witness
