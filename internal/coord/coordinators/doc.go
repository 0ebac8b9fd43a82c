// Package coordinators joins the three coordinators to a node. The packages group, txn and share
// decide what a request means. This one gives them their logs, and carries their work to the node
// that must do it.
package coordinators
