# Checked with actionlint, but not yet run on GitHub.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  quick:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    env:
      PYTHONUTF8: "1"
    steps:
      - run: git config --global core.autocrlf false  # The fixtures are compared byte for byte.
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      # What `make test` does. Its paths do not hold on Windows.
      - run: python -m pip install -e ".[test]"
      - run: python -m pytest --numprocesses logical --dist worksteal -m "not (postgres or slow or torch)"

  everything:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
        env:
          PIP_FIND_LINKS: https://download.pytorch.org/whl/cpu/torch/  # The build without CUDA.
      - uses: actions/upload-artifact@v4
        with:
          name: site
          path: build/site
