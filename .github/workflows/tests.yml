name: Tests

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
  first-tier:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}, ${{ matrix.torch }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
        python: ["3.13"]
        torch: [torch]
        include:
          # The oldest releases that pyproject.toml allows.
          - { os: ubuntu-latest, python: "3.11", torch: torch==2.11.* }
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - name: Install
        run: python -m pip install "${{ matrix.torch }}" ".[dev]"
      - name: The README's first run
        run: nonlin compare relu gelu spline sigmoid --data digits --out runs/demo
      - name: Test
        run: python -m pytest --numprocesses auto --dist worksteal
