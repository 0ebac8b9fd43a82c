# Long runs on a cluster of three real processes. `make check` has the short ones.

CLUSTER_ROUNDS ?= 61
# The last release.
UPGRADE_FROM ?= 4036a43

.PHONY: cluster-history cluster-franzgo cluster-link upgrade

cluster-history: ## Check the workloads' histories on three processes, through CLUSTER_ROUNDS kills, pauses and network partitions
	cd test && go test -count=1 -timeout 0 ./history -run Cluster -rounds $(CLUSTER_ROUNDS)

cluster-franzgo: ## Run franz-go's own tests on three processes, with three replicas
	cd test && go test -count=1 -timeout 15m ./franzgo -nodes 3

cluster-link: ## Cut one link between three nodes for 100 s, and fail if transactions or share groups pause for 5 s
	cd test && go test -count=1 -v ./cluster -run OneBrokenLink -cut-for 100s -pause-under 5s

upgrade: ## Build the release UPGRADE_FROM from git history, and upgrade a cluster of it one node at a time, under load
	cd test && go test -count=1 -p 1 -timeout 15m -v ./cluster ./history -run RollingUpgrade -upgrade-from $(UPGRADE_FROM)
