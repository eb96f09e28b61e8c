PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-heavy lint replication leaderboard

demo: .venv/installed
	$(BIN)/nonlin compare relu gelu spline sigmoid --data digits --out runs/demo

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

test-heavy: .venv/installed-heavy
	$(BIN)/pytest -m heavy

lint: .venv/installed-heavy
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

replication: .venv/installed
	$(BIN)/python replication/build.py

leaderboard: .venv/installed
	$(BIN)/python -m nonlin.suite.rebuild

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,$*]'
	touch $@ .venv/installed
