# The reference Apache Kafka, and the suite that compares Weir with it.

KAFKA_LISTEN ?= 127.0.0.1:19092

# Put this before a command, in test/, to run it with one Kafka for all its packages.
WITH_KAFKA = go run ./cmd/kafka --

.PHONY: kafka

kafka: ## Run the reference Apache Kafka in the foreground
	cd test && go run ./cmd/kafka -listen $(KAFKA_LISTEN)
