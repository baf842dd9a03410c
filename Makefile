PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test test-tools test-lowest lint quick mutate soak bench bench-upgrades bench-repair bench-names bench-run bench-large bench-pages bench-rows

setup: $(BIN)/store
	@$(BIN)/python -m compileall -q store
	@sh .ci/system-packages chromium

$(BIN)/store: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

demo: setup
	$(BIN)/store demo

WIDGETS := tests/widgets

$(WIDGETS)/build/page.js: $(wildcard $(WIDGETS)/*.jsx) $(WIDGETS)/package.json
	@sh .ci/system-packages npm
	cd $(WIDGETS) && npm install --silent --no-package-lock && npx esbuild *.jsx --bundle --minify \
	  --jsx=automatic --outdir=build --log-level=warning

examples/node_modules: examples/package.json
	@sh .ci/system-packages npm
	cd examples && npm install --silent --no-package-lock
	@touch $@

test-tools: setup $(WIDGETS)/build/page.js examples/node_modules
	@sh .ci/system-packages postgresql
	@sh .ci/system-packages pgbouncer
	@sh .ci/system-packages chromedriver

test: test-tools
	$(BIN)/pytest -q -n 3 --dist worksteal

# The tests again, with the lowest version of each dependency that pyproject.toml allows.
LOWEST := build/lowest

test-lowest: test-tools
	$(PYTHON) -m venv $(LOWEST)
	$(BIN)/python .ci/lowest.py >$(LOWEST)/constraints.txt
	$(LOWEST)/bin/python -m pip install --quiet --constraint constraints.txt \
	  --constraint $(LOWEST)/constraints.txt --editable '.[test]'
	$(LOWEST)/bin/pytest -q -n 3 --dist worksteal $(TESTS)

node_modules: package.json
	@sh .ci/system-packages npm
	npm install --silent --no-package-lock
	@touch $@

lint: $(BIN)/store node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	node_modules/.bin/biome check --error-on-warnings
	node_modules/.bin/tsc
	node_modules/.bin/tsc --checkJs --allowJs --noEmit --skipLibCheck --target esnext --module nodenext \
	  --types node store/front/healing/scripts/reporter.cjs

quick: lint
	$(BIN)/pytest -q -n 2 --dist worksteal -m quick

# Folders or files of the source, such as: make mutate MODULES="store/rules/_guard.py"
MODULES ?= store/gate store/rules store/repository/_commit.py

mutate: $(BIN)/store
	$(BIN)/python -m tests.mutate $(MODULES)

# The tests take a sample. This kills 1,000 writers on each database, sends 1,000 rows, and takes
# 1,000 steps in each state machine of batches.
soak: setup
	@sh .ci/system-packages postgresql
	STORE_TEST_KILLS=1000 $(BIN)/pytest -q tests/repository/test_faults.py -k killed
	STORE_TEST_KILLS=1000 $(BIN)/pytest -q -s tests/front/cli/test_killed_batches.py
	STORE_TEST_KILLS=1000 $(BIN)/pytest -q -s tests/front/tasks/test_batch_machine.py

bench-upgrades: setup
	@sh .ci/system-packages npm
	@$(BIN)/python -m tests.benchmarks.upgrades

bench-repair: $(BIN)/store
	@$(BIN)/python -m tests.benchmarks.repair $(DATA)

bench-names: setup
	@$(BIN)/python -m tests.benchmarks.names $(DATA)

bench: $(BIN)/store
	@sh .ci/system-packages postgresql
	@$(BIN)/python -m tests.benchmarks.storage

bench-run: setup
	@$(BIN)/python -m tests.benchmarks.real_tasks
	@$(BIN)/python -m tests.benchmarks.healthy

bench-large: $(BIN)/store
	@sh .ci/system-packages postgresql
	@$(BIN)/python -m tests.benchmarks.large $(VERSIONS)

bench-pages: $(BIN)/store
	@$(BIN)/python -m tests.benchmarks.pages

bench-rows: $(BIN)/store
	@$(BIN)/python -m tests.benchmarks.rows
