// Package proxy tests `weir proxy` in front of Apache Kafka, with real clients.
//
//	go test            # on the reference, which has one node
//	go test -failover  # also on three nodes, of which one is killed
//
// Kafka's own tools go through a proxy in test/tools. test/proxy.mk sends the other suites through one.
package proxy
