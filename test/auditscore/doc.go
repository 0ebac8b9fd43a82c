// Package auditscore scores the delivery audit against real clients.
//
// A cell is one client in one situation, alone or beside other readers with its client id. Each
// cell has a `weir serve` of its own. The client runs a small service that handles records and then
// commits, and the audit's findings are compared with what that service was handed. Package witness
// says what the broker served, without asking the broker. With WEIR_TEST_AGAINST=proxy, each cell has
// a `weir proxy` in its place, and they share one Apache Kafka.
//
//	go test                                        # the quick part
//	go test -whole                                 # every cell, and the table of docs/audit.md
//	go test -whole -run 'Score/^java$/kill/alone'  # one cell
//	go test -wire DIRECTORY                        # keep each cell's requests and findings
//
// # Services
//
// The services are in goservice, python, kafkajs and java. Each is a program that starts one
// instance for each line of its standard input, so that many cells share one interpreter or JVM.
// An instance that will be sent a signal gets a process of its own. The line has KEY=VALUE words:
//
//	library, protocol, assignor           which client, and how it joins its group
//	bootstrap, topic, group, client-id    as in any consumer
//	reset                                 earliest or latest
//	session-ms, poll-ms, metadata-ms      its session timeout, poll interval and metadata age
//	pause-ms                              how long a pause lasts
//	control                               the loopback port on which the test listens
//
// An instance speaks to the test by connecting to that port, sending a line and reading one:
//
//	handed PARTITION OFFSET    the handler has a record; the answer is ok, pause or retry
//	peeked PARTITION OFFSET    a plain consumer on the same connection has a record
//	running                    answered when the instance is to stop
//	note TEXT                  for the cell's log
//	stopped                    the client is closed
//	failed TEXT                the instance has ended with an error
//
// The test makes a handler slow by holding back its answer. SIGTERM stops every instance in order.
package auditscore
