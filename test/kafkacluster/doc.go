// Package kafkacluster runs the benchmark's Apache Kafka of several nodes, with the short timers that tests need. It works only on Linux.
package kafkacluster
