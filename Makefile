# `make run` sets everything up and serves. Pass flags like this: make run ARGS="--port 9000"

NEW_ENOUGH := -c "import sys; sys.exit(sys.version_info < (3, 11))"
PYTHON ?= $(shell for name in python3 python python3.14 python3.13 python3.12 python3.11; do \
	$$name $(NEW_ENOUGH) 2>/dev/null && echo $$name && break; done)
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal
NODE_PACKAGES := axe-core@4.14.1 @modelcontextprotocol/sdk@1.32.3 @modelcontextprotocol/server-filesystem@2026.8.31
CLAUDE_CODE := @anthropic-ai/claude-code@2.1.358
CODEX := @openai/codex@0.177.3
HERMES := hermes-agent==0.19.0

.PHONY: run demo login-link test test-all lint typescript bench soak crashes fuzz clients

run: .venv/installed
	@$(BIN)/wunderland-memory serve $(ARGS)

demo: .venv/installed
	@$(BIN)/wunderland-memory serve --demo $(ARGS)

login-link: .venv/installed
	@$(BIN)/wunderland-memory login-link

test test-all lint soak crashes fuzz clients: export WUNDERLAND_OFFLINE := 1
ifeq ($(filter recall meaning,$(ARGS)),) # those download the embedding model
bench: export WUNDERLAND_OFFLINE := 1
endif

test: .venv/installed-dev
	$(PYTEST) -m "not slow" $(ARGS)

test-all: .venv/installed-dev .venv/installed-node .venv/installed-typescript
	$(PYTEST) $(ARGS)

lint: export WUNDERLAND_DATA_DIR := $(CURDIR)/.venv/lint-data
lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/djlint templates
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run

# Needs Node 22.18 or newer. The tests that need a server are in test-all.
typescript: .venv/installed-typescript
	npm --prefix clients/typescript run lint
	npm --prefix clients/typescript test

bench: .venv/installed-dev .venv/installed-node
	$(BIN)/python -m benchmarks $(ARGS)

soak: .venv/installed-dev
	$(BIN)/python -m benchmarks.soak $(ARGS)

crashes: .venv/installed-dev
	$(BIN)/python -m benchmarks.crashes $(ARGS)

fuzz: .venv/installed-dev
	$(BIN)/python -m pytest --numprocesses auto --hypothesis-profile fuzz tests/fuzzing tests/sync/test_walks.py $(ARGS)

clients: .venv/installed-dev .venv/clients/installed
	WUNDERLAND_TEST_CLIENTS=.venv/clients $(BIN)/python -m pytest tests/clients $(ARGS)

.venv/created:
	@$(or $(PYTHON),false) $(NEW_ENOUGH) 2>/dev/null || { \
		echo "Python 3.11 or newer is needed: install it, then run: make $(MAKECMDGOALS) PYTHON=/path/to/python3" >&2; exit 1; }
	$(PYTHON) -m venv .venv
	@touch $@

.venv/installed: .venv/created pyproject.toml constraints.txt
	@echo "Installing into .venv…"
	@$(INSTALL) --only-binary numpy,onnxruntime,tokenizers --editable ".[semantic]" || { \
		echo "Trying without the semantic extra, so recall will go by words alone." >&2; \
		echo "To try it again later, delete $@." >&2; \
		$(INSTALL) --editable .; }
	@touch $@

.venv/installed-dev: .venv/created pyproject.toml constraints.txt
	@echo "Installing into .venv, with the tools for development…"
	@$(INSTALL) --editable ".[dev]"
	@touch $@ .venv/installed

# For the accessibility tests, and as a peer in the benchmarks. Without npm, those tests are skipped.
.venv/installed-node: .venv/created Makefile
	@if command -v npm >/dev/null; then \
		npm install --prefix .venv --no-save --no-package-lock --ignore-scripts --no-audit --no-fund \
			--loglevel error $(NODE_PACKAGES) >/dev/null && touch $@; fi

.venv/installed-typescript: .venv/created clients/typescript/package.json
	@if command -v npm >/dev/null; then \
		(cd clients/typescript && npm install --no-audit --no-fund --loglevel error >/dev/null) && touch $@; fi

# Of Hermes, only the memory store is run, which needs none of its dependencies that we lack.
.venv/clients/installed: .venv/created Makefile
	npm install --prefix .venv/clients --no-save --no-package-lock --ignore-scripts --no-audit --no-fund \
		--loglevel error $(CLAUDE_CODE) $(CODEX)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --upgrade \
		--target .venv/clients/hermes $(HERMES)
	@touch $@
