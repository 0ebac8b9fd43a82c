// Package behaviours tests what auto commit, auto.offset.reset and idempotence
// do to an application's records, with the franz-go client. Each test has the
// name of the simulator scenario that shows the same result.
package behaviours
