# Each target sets up the virtual environment that it needs. Choose the interpreter with PYTHON=python3.12.
PYTHON ?= python3
# Installs compile nothing, so Python must keep what it compiles. Otherwise each process does it all again.
unexport PYTHONDONTWRITEBYTECODE

EXTRAS_demo = langchain,llamaindex,openai
EXTRAS_test = test
EXTRAS_oldest = test-quick
OPTIONS_oldest = --constraint build/oldest.txt
EXTRAS_benchmark = sentence-transformers,notebooks,langchain,llamaindex
# Recorded runs are played to us and to the peers in one process.
OPTIONS_benchmark = --constraint benchmarks/peers/requirements.txt toolpickr
# Where the benchmarks' data is built. CLONES may name a folder of clones to use in place of GitHub.
DATA = build/data
RUNS_DATA = "$(DATA)/episodes" "$(DATA)/catalogs/mcp_servers.jsonl"
# The markers of the tests that `make test` leaves to `make test-all`.
REST = postgres or slow or torch
PYTEST = -m pytest --numprocesses logical --maxprocesses 8 --dist worksteal
# One contract for each surface, and the calls that must not run. None may need Anthropic's clients.
OLDEST_TESTS = tests/contracts/test_surfaces.py tests/contracts/test_denied.py tests/contracts/test_unwanted_calls.py \
	tests/contracts/test_stored_formats.py tests/langchain/test_middleware.py tests/langchain/test_execution.py \
	tests/schema/test_validate.py tests/selection --ignore tests/selection/test_ways.py

.PHONY: postgres help demo test test-all test-oldest lint docs
.PHONY: benchmark benchmark-runs benchmark-accuracy benchmark-speed benchmark-data

help:
	@echo "make demo   run a LangGraph and a LlamaIndex agent over the example tools (no key, no torch)"
	@echo "make test   run the quick tests (no torch); pass pytest options with ARGS='-k catalog'"
	@echo "make test-all   run every test, after adding torch; ONLY_REST=1 leaves out those of make test"
	@echo "make test-oldest   run a quick subset with the oldest versions that pyproject.toml admits"
	@echo "make postgres   install PostgreSQL and pgvector into .postgres, without which their tests are skipped"
	@echo "make lint   run ruff, mypy and import-linter"
	@echo "make docs   build the manual as a site, in build/site"
	@echo "make benchmark   build the data, and measure agent runs, recall and speed beside the peers (see docs/benchmarks.md)"
	@echo "make benchmark-runs   measure agent runs alone; pass options with ARGS='--runs 10'"
	@echo "make benchmark-speed   measure speed alone; pass sections or options with ARGS='select --quick'"

demo: .venv-demo/installed
	.venv-demo/bin/python -m examples.demo

test: .venv-test/installed
	.venv-test/bin/python $(PYTEST) -m "not ($(REST))" $(ARGS)

test-all: .venv-test/with-test-all
	.venv-test/bin/python $(PYTEST) $(if $(ONLY_REST),-m "$(REST)") $(ARGS)

test-oldest: .venv-oldest/installed
	.venv-oldest/bin/python $(PYTEST) $(OLDEST_TESTS) $(ARGS)

.venv-oldest/installed: build/oldest.txt

# Each lower bound of the package and its extras, as a pin.
build/oldest.txt: pyproject.toml
	@mkdir -p build
	sed -n '/^dependencies/,/^all =/p' $< | sed 's/\[binary\]//' | grep -oE '[A-Za-z0-9-]+>=[0-9.]+' | sed 's/>=/==/' > $@

postgres: .postgres/bin/initdb

.postgres/bin/initdb:
	@command -v micromamba >/dev/null || { \
		echo "This needs micromamba. Or set TOOLPICKR_POSTGRES_BIN to the bin folder of a PostgreSQL with pgvector." >&2; exit 1; }
	micromamba create --yes --quiet --prefix "$(CURDIR)/.postgres" --override-channels --channel conda-forge postgresql 'pgvector>=0.8'

lint: .venv-test/with-lint
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy
	.venv-test/bin/lint-imports

docs: .venv-test/with-docs
	PATH="$(CURDIR)/.venv-test/bin:$$PATH" NO_MKDOCS_2_WARNING=1 mkdocs build --strict

# One environment grows by an extra at a time. `dev` is all of them at once.
.venv-test/with-%: .venv-test/installed
	@echo "Adding the $* extra to .venv-test."
	.venv-test/bin/python -m pip install --quiet --disable-pip-version-check --no-compile -e ".[test,$*]"
	@touch $@ $(if $(filter dev,$*),$(addprefix .venv-test/with-,test-all docs lint))

# One after the other even under make -j, since other work would spoil the timings.
benchmark:
	$(MAKE) benchmark-runs ARGS=
	$(MAKE) benchmark-accuracy
	$(MAKE) benchmark-speed

# The data comes first, since the environments take minutes to install.
benchmark-runs: benchmark-data .venv-benchmark/installed
	.venv-benchmark/bin/python -m benchmarks.runs $(RUNS_DATA) $(ARGS)
	.venv-benchmark/bin/python -m benchmarks.whole_catalog $(RUNS_DATA)
	.venv-benchmark/bin/python -m benchmarks.first_uses $(RUNS_DATA)

benchmark-accuracy: benchmark-data .venv-benchmark/installed .venv-peers/installed
	.venv-peers/bin/python -m benchmarks.peers.accuracy "$(DATA)" --out build/peers.json
	.venv-benchmark/bin/python -m benchmarks.accuracy "$(DATA)" --peers build/peers.json

benchmark-speed: benchmark-data .venv-benchmark/installed .venv-peers/installed
	.venv-benchmark/bin/python -m benchmarks.speed "$(DATA)" $(ARGS) --variant '{"approximate": true}' \
		--peers-python .venv-peers/bin/python --out build/speed.json
	$(if $(ARGS),,.venv-benchmark/bin/python -m benchmarks.speed.report build/speed.json --plot build/speed.svg > build/speed.md)

benchmark-data:
	$(PYTHON) -m benchmarks.data "$(DATA)" $(if $(CLONES),--clones "$(CLONES)")

.venv-benchmark/installed: benchmarks/peers/requirements.txt

# Our environment comes first, because its rule checks the version of Python.
.venv-peers/installed: benchmarks/peers/requirements.txt | .venv-benchmark/installed
	$(PYTHON) -m venv .venv-peers
	@echo "Installing the peers into .venv-peers. The first time, this takes a few minutes."
	.venv-peers/bin/python -m pip install --quiet --disable-pip-version-check --no-compile -r $<
	@touch $@

# The marker is written last, so an install that was interrupted runs again.
.venv-%/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "Python 3.11 or newer is needed, but $(PYTHON) is $$($(PYTHON) --version 2>/dev/null || echo 'missing or too old')." >&2; \
		echo "Name a newer one, for example: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv .venv-$*
	@echo "Installing into .venv-$*. The first time, this takes a few minutes."
	.venv-$*/bin/python -m pip install --quiet --disable-pip-version-check --no-compile $(OPTIONS_$*) -e ".[$(EXTRAS_$*)]"
	@touch $@
