# The simulator's scenarios, played in real time.

.PHONY: scenarios-on-kafka

scenarios-on-kafka: ## Play every eligible scenario on the reference Apache Kafka, and compare with the simulator
	cd test && go test -count=1 -timeout 15m -v ./scenarios -play
