# `weir proxy` in front of Apache Kafka. `make check` has the short tests, in test/proxy.

PROXY_NODES ?= 1

# The tests share this Kafka if it has the settings that they ask for. One that needs others starts a single node of its own.
THROUGH_PROXY = WEIR_TEST_AGAINST=proxy go run ./cmd/kafka
QUICK_HEARTBEATS = -set group.consumer.min.heartbeat.interval.ms=500 -set group.consumer.heartbeat.interval.ms=500

.PHONY: proxy-clients proxy-franzgo proxy-failover proxy-audit-clients

# Left out: what interop-reference leaves out, and the tests of logins, which start a Weir.
# Only Java has quick heartbeats, as librdkafka waits no longer than one interval for an answer.
proxy-clients: interop-tools ## Run the stock clients' tests through a proxy, in front of PROXY_NODES nodes of Apache Kafka
	cd test && $(THROUGH_PROXY) -nodes $(PROXY_NODES) -- go test -count=1 -p 1 -skip 'FirstWrite|Authenticat' ./clients ./behaviours
	cd test && $(THROUGH_PROXY) -nodes $(PROXY_NODES) $(QUICK_HEARTBEATS) -set group.consumer.min.session.timeout.ms=6000 -- \
		go test -count=1 -skip 'Streams|Authenticat' ./java

proxy-franzgo: ## Run franz-go's own tests through a proxy, in front of PROXY_NODES nodes of Apache Kafka
	cd test && $(THROUGH_PROXY) -nodes $(PROXY_NODES) $(QUICK_HEARTBEATS) -set group.share.delivery.count.limit=10 -- \
		go test -count=1 -timeout 30m ./franzgo -nodes $(PROXY_NODES)

proxy-failover: ## Kill one of three nodes of Apache Kafka, while a producer and a group work through a proxy
	cd test && go test -count=1 -v ./proxy -run LeaderIsKilled -failover

# PROXY_SCORE=-whole plays every cell, and prints the table.
proxy-audit-clients: interop-tools ## Score the audit with real clients through a proxy, in front of Apache Kafka
	cd test && $(THROUGH_PROXY) $(QUICK_HEARTBEATS) -set group.consumer.min.session.timeout.ms=1000 -- \
		go test -C auditscore -count=1 -timeout 60m $(PROXY_SCORE)
