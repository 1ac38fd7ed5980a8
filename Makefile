# Each target sets up the virtual environment that it needs. Choose the interpreter with PYTHON=python3.12.
PYTHON ?= python3

EXTRAS_demo = langchain,llamaindex,openai
EXTRAS_test = dev

.PHONY: help demo test lint

help:
	@echo "make demo   run a LangGraph and a LlamaIndex agent over the example tools (no key, no torch)"
	@echo "make test   run the tests; pass pytest options with ARGS='-k catalog'"
	@echo "make lint   run ruff, mypy and import-linter"

demo: .venv-demo/installed
	.venv-demo/bin/python -m examples.demo

test: .venv-test/installed
	.venv-test/bin/python -m pytest $(ARGS)

lint: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy
	.venv-test/bin/lint-imports

# The marker is written last, so an install that was interrupted runs again.
.venv-%/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "Python 3.11 or newer is needed, but $(PYTHON) is $$($(PYTHON) --version 2>/dev/null || echo 'missing or too old')." >&2; \
		echo "Name a newer one, for example: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv .venv-$*
	@echo "Installing into .venv-$*. The first time, this takes a few minutes."
	.venv-$*/bin/python -m pip install --quiet --disable-pip-version-check --no-compile -e ".[$(EXTRAS_$*)]"
	@touch $@
