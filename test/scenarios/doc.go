// Package scenarios plays the simulator's bundled scenarios on Apache Kafka.
package scenarios
