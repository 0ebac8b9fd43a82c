// Package probe plays a script of raw Kafka requests against a broker, and keeps
// the replies in a form that can be compared with another broker's.
//
// A script runs once for each broker, and may use that broker's replies to build
// its next requests. Each reply is flattened into facts such as
//
//	Topics[~orders].Partitions[0].ErrorCode = OFFSET_OUT_OF_RANGE
//
// What two correct brokers may disagree on is normalised: generated ids, clock
// times, addresses, the order of rows, and the wording of messages. Null against
// empty, sentinels, error codes and closed connections are all kept.
//
// Every play has a namespace of its own, shown as "~", so that many can share a broker.
package probe
