# The audit's score against real clients. `make stock-clients` runs its quick part.

.PHONY: audit-clients

audit-clients: interop-tools ## Score the audit with every client in every situation, and print the table
	cd test/auditscore && go test -count=1 -timeout 30m -whole
