PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint soak bench bench-repair bench-names bench-run bench-large bench-pages

setup: $(BIN)/store
	@$(BIN)/python -m compileall -q store
	@sh .ci/system-packages chromium

$(BIN)/store: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@

demo: setup
	$(BIN)/store demo

WIDGETS := tests/widgets

$(WIDGETS)/build/page.js: $(wildcard $(WIDGETS)/*.jsx) $(WIDGETS)/package.json
	@sh .ci/system-packages npm
	cd $(WIDGETS) && npm install --silent --no-package-lock && npx esbuild *.jsx --bundle --minify \
	  --jsx=automatic --outdir=build --log-level=warning

test: setup $(WIDGETS)/build/page.js
	@sh .ci/system-packages postgresql
	@sh .ci/system-packages pgbouncer
	$(BIN)/pytest -q -n 3 --dist worksteal

lint: $(BIN)/store
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests kill a sample of writers; this kills 1,000 on each database.
soak: setup
	@sh .ci/system-packages postgresql
	STORE_TEST_KILLS=1000 $(BIN)/pytest -q tests/repository/test_faults.py -k killed

bench-repair: $(BIN)/store
	@$(BIN)/python -m tests.benchmarks.repair $(DATA)

bench-names: setup
	@$(BIN)/python -m tests.benchmarks.names $(DATA)

bench: $(BIN)/store
	@sh .ci/system-packages postgresql
	@$(BIN)/python -m tests.benchmarks.storage

bench-run: setup
	@$(BIN)/python -m tests.benchmarks.healthy

bench-large: $(BIN)/store
	@sh .ci/system-packages postgresql
	@$(BIN)/python -m tests.benchmarks.large $(VERSIONS)

bench-pages: $(BIN)/store
	@$(BIN)/python -m tests.benchmarks.pages
