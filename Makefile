PYTHON ?= python3
BIN := .venv/bin

.PHONY: train test lint pytest install peers

train: .venv/.core
	$(BIN)/python -m experiments.dqn --seed=0

# The linters use one core, so they run beside the tests.
test: .venv/.test
	$(MAKE) --jobs=2 lint pytest

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# Without bytecode, each process that a test starts would parse JAX anew.
pytest: .venv/.test
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses=auto --maxprocesses=8 --dist=worksteal

install: .venv/.test
	$(BIN)/python -m pip install --quiet --editable '.[benchmarks]'

# The peers run on the same JAX as rljax does.
peers: install
	$(PYTHON) -m venv .peers
	.peers/bin/python -m pip install --quiet --requirement benchmarks/peers/requirements.txt \
		$$($(BIN)/python -m pip freeze | grep -E '^jax(lib)?==')

.venv/.made:
	$(PYTHON) -m venv .venv
	touch $@

.venv/.core: pyproject.toml | .venv/.made
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.test: pyproject.toml | .venv/.made
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[test]'
	touch $@ .venv/.core
