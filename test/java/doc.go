// Package java tests Weir with Apache Kafka's own Java clients: the consumer
// under both group protocols, the share consumer, and Kafka Streams. The programs
// in src report what they saw, and the Go tests hold what that must be.
package java
