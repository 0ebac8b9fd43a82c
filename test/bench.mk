# Benchmarks. docs/performance.md has their method, and docs/benchmarks.md their results.
.PHONY: bench bench-programs bench-console

bench: bench-programs ## Measure Weir beside Apache Kafka, kfake and the machine's floor; BENCH=-help lists the flags
	.cache/bench/bench $(BENCH)

bench-programs:
	CGO_ENABLED=0 go build -o .cache/bench/ ./cmd/weir
	cd test && CGO_ENABLED=0 go build -o ../.cache/bench/ ./bench ./bench/cmd/...

bench-console: ## Time the console's calls on a million records and a thousand partitions
	go test ./internal/httpapi -run '^$$' -bench Browse
