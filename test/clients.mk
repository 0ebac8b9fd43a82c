# Tests with stock clients, against the real `weir serve` process.

INTEROP_PACKAGES = ./clients ./behaviours ./crash ./java ./franzgo
RUFF_VERSION = 0.17.8
BIOME_VERSION = 2.6.11
RUFF = .cache/ruff-$(RUFF_VERSION)/bin/ruff

.PHONY: interop interop-soak interop-tools interop-reference interop-lint lint-python lint-javascript

interop: interop-tools ## Test with stock clients, and kill the broker under load
	cd test && go test -count=1 -p 5 $(INTEROP_PACKAGES)

interop-soak: ## Kill the broker 200 times, and run franz-go's tests with no second chance
	cd test && go test -count=1 -timeout 30m ./crash -run KillUnderLoad -kills 100
	cd test && go test -count=1 ./franzgo -second-chance=false

# Left out: Streams kills its broker, and sarama's three tries can end before Kafka has made a topic.
interop-reference: interop-tools ## Show that Apache Kafka passes the same client tests
	cd test && WEIR_TEST_AGAINST=kafka $(WITH_KAFKA) go test -count=1 -p 1 -skip 'Streams|FirstWrite' ./clients ./behaviours ./java

interop-tools: ## Install the programs that the interop tests lack
	@test/install-tools.sh

interop-lint: lint-python lint-javascript ## Lint the interop tests' Python and JavaScript

lint-python: $(RUFF)
	$(RUFF) check --no-cache test/clients/python test/auditscore/python examples/billing-python
	$(RUFF) format --no-cache --check test/clients/python test/auditscore/python examples/billing-python

lint-javascript: interop-tools
	npx --yes @biomejs/biome@$(BIOME_VERSION) ci --error-on-warnings test/clients/kafkajs test/auditscore/kafkajs

$(RUFF): | interop-tools
	python3 -m venv .cache/ruff-$(RUFF_VERSION)
	.cache/ruff-$(RUFF_VERSION)/bin/pip install --quiet --disable-pip-version-check ruff==$(RUFF_VERSION)

.PHONY: memory-soak

memory-soak: ## Hold a broker with 512 MB to its limits, under 400 clients at once, five million producer ids, and every kind of state at once
	cd test && go test -count=1 -timeout 30m -v ./hostile -run 'Crowd|WithoutEnd' -patience 10m -crowd 400 -producer-ids 5000000 -together
