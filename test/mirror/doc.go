// Package mirror follows docs/migration.md: it moves topics and groups from Apache Kafka to Weir and
// back with MirrorMaker 2. It runs three JVMs for a minute or two, so only `make mirror` starts it.
package mirror
