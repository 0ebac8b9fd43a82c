# The corpus: services with a classic bug each, and its cure, run through `weir verify`.

MYPY_VERSION = 2.5.0
MYPY_HOME = .cache/corpus-mypy-$(MYPY_VERSION)
CORPUS_PYTHON = test/corpus/python examples/verify/python

.PHONY: corpus-lint corpus-lint-python corpus-lint-javascript corpus-lint-java

interop-lint: corpus-lint

corpus-lint: corpus-lint-python corpus-lint-javascript corpus-lint-java ## Lint the corpus's services, and check their types

corpus-lint-python: $(RUFF) $(MYPY_HOME)/installed
	$(RUFF) check --no-cache $(CORPUS_PYTHON)
	$(RUFF) format --no-cache --check $(CORPUS_PYTHON)
	$(MYPY_HOME)/bin/mypy --config-file test/corpus/python/mypy.ini --cache-dir $(MYPY_HOME)/cache $(CORPUS_PYTHON)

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
