PINNED := $(shell cat .python-version)
NEWEST := 3.15
BIN := .venv/bin
PEERS := $(patsubst benchmarks/peers/%.txt,.peers/%/.done,$(wildcard benchmarks/peers/*.txt))

# A machine without uv gets one of its own, in .uv.
UV ?= $(or $(shell command -v uv),.uv/bin/uv)
INSTALL = $(UV) pip install --quiet --compile-bytecode --python $(@D)/bin/python

# $(call venv,VERSION) makes the target's folder. uv fetches a Python that is missing.
venv = @$(UV) venv --quiet --clear --seed --python $(1) $(@D) || { \
	echo "error: install Python $(1), as by 'uv python install $(1)' or from python.org"; exit 1; }

.PHONY: train test lint pytest newest install peers

train: .venv/.core
	$(BIN)/python -m experiments.dqn --seed=0

# The linters use one core, so they run beside the tests.
test: .venv/.test .venv-newest/.core
	$(MAKE) --jobs=2 pytest lint newest

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

pytest: .venv/.test
	$(BIN)/pytest --numprocesses=auto --maxprocesses=8 --dist=worksteal

# Some extras have no build for the newest Python. Without them, rljax must train there too.
newest: .venv-newest/.core
	.venv-newest/bin/pytest --noconftest -p no:cacheprovider tests/test_tuned_path.py

install: .venv/.benchmarks

peers: install $(PEERS)

.uv/bin/uv:
	python3 -m venv .uv
	.uv/bin/python -m pip install --quiet 'uv>=0.14'

.venv/.made: .python-version | $(filter .uv/%,$(UV))
	$(call venv,$(PINNED))
	@touch $@

.venv/.core: pyproject.toml .venv/.made
	$(INSTALL) --editable .
	@touch $@

.venv/.test: pyproject.toml .venv/.made
	$(INSTALL) --editable '.[test]'
	$(INSTALL) --no-deps 'gymnax>=1.1'
	@touch $@ .venv/.core

.venv/.benchmarks: .venv/.test
	$(INSTALL) --editable '.[benchmarks]'
	@touch $@

.venv-newest/.core: pyproject.toml | $(filter .uv/%,$(UV))
	$(call venv,$(NEWEST))
	$(INSTALL) --editable . 'pytest>=9.2'
	@touch $@

# Each peer gets the newest libraries that it runs on.
.peers/%/.done: benchmarks/peers/%.txt .python-version | $(filter .uv/%,$(UV))
	$(call venv,$(PINNED))
	$(INSTALL) --requirement $<
	@touch $@
