# The reference Apache Kafka, and the suite that compares Weir with it.

KAFKA_LISTEN ?= 127.0.0.1:19092
SEEDS ?= 100

# Put this before a command, in test/, to run it with one Kafka for all its packages.
WITH_KAFKA = go run ./cmd/kafka --

.PHONY: kafka differential differential-soak compatibility

kafka: ## Run the reference Apache Kafka in the foreground
	cd test && go run ./cmd/kafka -listen $(KAFKA_LISTEN)

differential: ## Compare Weir's replies with Apache Kafka's
	cd test && go test -count=1 ./differential/...

differential-soak: ## The same with SEEDS random sequences of each kind, and the slow scripts
	cd test && go test -count=1 -timeout 2h ./differential -soak -seeds $(SEEDS)

compatibility: ## Rewrite the generated tables of docs/compatibility.md
	cd test && go test -count=1 ./differential -run TestCompatibilityPageIsFresh -update
