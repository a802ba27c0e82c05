# Needs Python 3.11 or later, make and g++. For a GPU, add EXTRA=cuda13 or EXTRA=cuda12.
PYTHON ?= python3
UV ?= $(or $(shell command -v uv),.uv/bin/uv)
BIN := .venv/bin
# CI also checks that the lock file is up to date. --inexact keeps an extra installed earlier.
SYNC := $(UV) sync $(if $(CI),--locked,--frozen) --inexact $(if $(EXTRA),--extra $(EXTRA))

.PHONY: demo install test lint benchmark develop

demo: install
	$(BIN)/gpu-thyro demo --out demo --ray local

install: $(UV)
	$(SYNC) --no-dev

develop: $(UV)
	$(SYNC)

lint: develop
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest

benchmark: install
	$(BIN)/python -m benchmarks.maldi_speed
	$(BIN)/python -m benchmarks.maldi_memory

# Debian ships Python's venv module and pip apart, so either may be missing.
.uv/bin/uv:
	($(PYTHON) -m venv .uv && .uv/bin/python -m pip install --quiet uv) \
		|| $(PYTHON) -m pip install --quiet --upgrade --target .uv uv
