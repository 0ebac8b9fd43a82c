# Benchmarks. docs/performance.md has their methods and results.
.PHONY: bench bench-startup

bench: bench-startup

bench-startup:
	CGO_ENABLED=0 go build -o .cache/bench/weir ./cmd/weir
	go run ./bench/startup -weir .cache/bench/weir
