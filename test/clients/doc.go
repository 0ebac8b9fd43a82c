// Package clients tests Weir with five unmodified clients: franz-go, sarama,
// kcat, Python's confluent-kafka and KafkaJS. Each keeps its default settings,
// except that a new group starts at the beginning, and for the one setting that
// a test is about.
package clients
