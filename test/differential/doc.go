// Package differential sends the same requests to Weir and to Apache Kafka, and
// fails on any difference between their replies that is not listed as deliberate.
//
// The files are of four kinds: *_requests_test.go build requests, *_scripts_test.go
// hold fixed scripts, *_random_test.go hold seeded random ones, and the rest run
// them. Package probe plays a script and normalises the replies.
// docs/compatibility.md says how to run the suite and what to do about a failure.
package differential
