# Benchmarks. docs/performance.md has their methods and results.
.PHONY: bench bench-startup

bench: bench-startup ## Run the benchmarks

bench-startup: ## Time the start to a first record read, and measure idle memory
	CGO_ENABLED=0 go build -o .cache/bench/weir ./cmd/weir
	go run ./bench/startup -weir .cache/bench/weir
