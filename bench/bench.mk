# Benchmarks. docs/performance.md has their methods and results.
.PHONY: bench bench-binary bench-startup bench-audit bench-cluster

bench: bench-startup bench-audit bench-cluster ## Run the benchmarks

.PHONY: bench-console
bench-console: ## Time the console's calls on a million records and a thousand partitions
	go test ./internal/web -run '^$$' -bench Browse

bench-binary:
	CGO_ENABLED=0 go build -o .cache/bench/weir ./cmd/weir

bench-startup: bench-binary ## Time the start to a first record read, and measure idle memory
	go run ./bench/startup -weir .cache/bench/weir

bench-audit: bench-binary ## Measure the CPU time that the audit adds
	go run ./bench/audit -weir .cache/bench/weir

bench-cluster: bench-binary ## Measure three nodes: failover, a rolling restart, and idle partitions
	go run ./bench/cluster -weir .cache/bench/weir $(BENCH_FLAGS)
