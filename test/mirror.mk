# The recipe of docs/migration.md.

.PHONY: mirror

mirror: interop-tools ## Move topics and groups from Apache Kafka to Weir and back, with MirrorMaker 2
	cd test && go test -count=1 -timeout 20m ./mirror -mirror
