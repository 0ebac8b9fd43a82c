# The console and the playground. Their bundles are committed, so building Weir needs no Node.

WEB_MODULES = web/node_modules/.package-lock.json

.PHONY: web web-check web-tools

web: $(WEB_MODULES) ## Rebuild the console's API types from openapi.yaml, and the pages' bundles from web/src
	cd web && npm run --silent --workspace openapi generate && node build.js

web-check: $(WEB_MODULES) web-tools ## Check the pages' types, style and bundles, and test them in Chromium
	@cd web && npm run --silent --workspace openapi check || { echo 'the API types do not match openapi.yaml; run `make web` and commit the result' >&2; exit 1; }
	cd web && npm run --silent lint && node build.js --check && npm test --silent

web-tools:
	@test/install-tools.sh $(if $(CHROMIUM),,chromium)

$(WEB_MODULES): web/package-lock.json | web-tools
	cd web && npm ci --prefer-offline
