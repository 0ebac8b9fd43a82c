# Long runs of the simulations. `go test ./...` plays the first few seeds of each.

SIM_SEEDS ?= 1000

.PHONY: sim-soak sim-cluster sim-kill sim-kafka

sim-soak: ## Play SIM_SEEDS seeds of every simulated workload, with crashes and power loss
	go test -count=1 -timeout 0 ./internal/sim/workload -skip 'TestACluster|TestAnAilingCluster' -seeds $(SIM_SEEDS)

sim-cluster: ## Play SIM_SEEDS seeds of them in a cluster, with partitions, changes of membership and faults that last
	go test -count=1 -timeout 0 ./internal/sim/workload -run 'TestACluster|TestAnAilingCluster' -seeds $(SIM_SEEDS)

sim-kill: ## Run the same workloads against the real process, through 100 kills each
	cd test && go test -count=1 -timeout 0 ./history -run WeirUnderKill -rounds 100

sim-kafka: ## Check the model clients and the checkers against Apache Kafka
	cd test && $(WITH_KAFKA) go test -C .. -count=1 -parallel 16 ./internal/sim/client
	cd test && go test -count=1 ./history -run Kafka -reference -rounds 10

.PHONY: audit-score
audit-score: SHELL = bash -o pipefail
audit-score: ## Score the audit against the truth of random runs, on seeds that it was not tuned on
	go test -count=1 -timeout 0 ./internal/audit -run Truth -first-seed 900000 -seeds 600 -v | grep -vE '^ *(===|--- PASS)'
