# docs/releases.md says how a release is made.

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

.PHONY: release kept-data

release: ## Build an archive for each of PLATFORMS, and their checksums, in dist/VERSION
	go run ./tools/release $(PLATFORMS)

kept-data: ## Write the data directories that tests keep of a new storage format
	go test -count=1 ./tools/released -run TestKeepThisFormat -keep
