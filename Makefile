# `make help` lists the targets. Those of the tests and benchmarks stand beside them, in *.mk.

GOLANGCI_VERSION = v2.15.0
GOLANGCI = $(CURDIR)/.cache/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint

.PHONY: build test check lint race cross fuzz help

build: ## Build ./weir
	go build -o weir ./cmd/weir

test: ## Run the tests that need only Go
	go test ./...

check: lint interop-lint web-check cross race stock-clients ## Lint, find races, and test with stock clients and against Kafka

lint: $(GOLANGCI) ## Lint the Go code of both modules
	$(GOLANGCI) run ./...
	cd test && $(GOLANGCI) run ./...

race: ## Run the tests under the race detector
	go test -race -short -timeout 20m ./...

FUZZ_TIME ?= 10m

fuzz: ## Run every fuzz target for FUZZ_TIME, one after another
	@set -e; grep -rHoE --include='*_test.go' '^func Fuzz\w+' internal | sed 's/:func / /' | while read -r file target; do \
		echo "$$target"; go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZ_TIME) -fuzzminimizetime 200x "./$$(dirname "$$file")"; \
	done

cross: ## Check that the binary builds for macOS and Windows
	GOOS=darwin GOARCH=arm64 go build -o /dev/null ./cmd/weir
	GOOS=windows GOARCH=amd64 go build -o /dev/null ./cmd/weir

.PHONY: stock-clients
stock-clients: interop-tools ## Run all of test/: stock clients, kill -9, Kafka's tools, the differential suite
	cd test && $(WITH_KAFKA) go test -count=1 -p 3 -timeout 20m ./...

$(GOLANGCI):
	GOBIN=$(dir $@) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)

help: ## List the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sort | awk -F ':.*## ' '{ printf "%-20s %s\n", $$1, $$2 }'

include $(wildcard test/*.mk internal/*/*.mk tools/*/*.mk web/*.mk)
