# The corpus: services with a classic bug each, and its cure, run through `weir verify`. `make check` has a quick part.

# A regular expression for the services' names, which test/corpus/services_test.go lists.
CORPUS_SERVICES ?= .
# Each round has another seed.
CORPUS_ROUNDS ?= 1
# How many cores to keep busy meanwhile.
CORPUS_BUSY ?= 0
# With false, a service meets only the disturbance that exposes its bug.
CORPUS_DEFAULT_SET ?= true
# How many services run side by side.
CORPUS_JOBS ?= 2

MYPY_VERSION = 2.5.0
MYPY_HOME = .cache/corpus-mypy-$(MYPY_VERSION)
CORPUS_PYTHON = test/corpus/python examples/verify/python

.PHONY: corpus corpus-timing corpus-lint corpus-lint-python corpus-lint-javascript corpus-lint-java

corpus: interop-tools ## Show each bug fail and each cure pass under `weir verify`; test/corpus.mk has the options
	cd test && go test -count=1 -timeout 0 -parallel $(CORPUS_JOBS) -v ./corpus -run EachBug \
		-services '$(CORPUS_SERVICES)' -rounds $(CORPUS_ROUNDS) -busy $(CORPUS_BUSY) -default-set=$(CORPUS_DEFAULT_SET)

corpus-timing: interop-tools ## Time the default set of `weir verify` on Python consumers and on Spring Boot
	cd test && go test -timeout 30m ./corpus -run '^$$' -bench DefaultSet -benchtime 1x

interop-lint: corpus-lint

corpus-lint: corpus-lint-python corpus-lint-javascript corpus-lint-java ## Lint the corpus's services, and check their types

corpus-lint-python: $(RUFF) $(MYPY_HOME)/installed
	$(RUFF) check --no-cache $(CORPUS_PYTHON)
	$(RUFF) format --no-cache --check $(CORPUS_PYTHON)
	$(MYPY_HOME)/bin/python -m mypy --config-file test/corpus/python/mypy.ini --cache-dir $(MYPY_HOME)/cache $(CORPUS_PYTHON)

corpus-lint-javascript: interop-tools
	npx --yes @biomejs/biome@$(BIOME_VERSION) ci --error-on-warnings test/corpus/node examples/verify/node
	cd test/corpus/node && npm ci --prefer-offline --ignore-scripts --no-audit --no-fund && npx tsc

# javac checks the types. Both poms turn its warnings into errors.
corpus-lint-java: interop-tools
	mvn --batch-mode --quiet --file test/corpus/java compile checkstyle:check
	mvn --batch-mode --quiet --file examples/verify/spring compile

$(MYPY_HOME)/installed: $(addsuffix /requirements.txt,$(CORPUS_PYTHON)) | interop-tools
	python3 -m venv $(MYPY_HOME)
	$(MYPY_HOME)/bin/pip install --quiet --disable-pip-version-check mypy==$(MYPY_VERSION) --requirement test/corpus/python/requirements.txt
	touch $@
