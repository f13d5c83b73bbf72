# Without bytecode every import of torch or scipy is compiled again.
unexport PYTHONDONTWRITEBYTECODE

PYTHON ?= python3
UV := $(shell command -v uv 2>/dev/null || echo .tools/bin/uv)
BIN := .venv/bin

.PHONY: evals test lint wheel-test bench install pins

evals: install
	$(BIN)/pytest evals -m tabular $(ARGS)

test: install
	$(BIN)/pytest tests -n 2 $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-test: install
	bash .ci/wheel $(UV)

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

install: .venv/.installed

pins: install
	$(UV) export --quiet --frozen --all-extras --no-emit-project --no-header -o requirements.lock.txt

.venv/.installed: pyproject.toml | $(UV)
	$(UV) lock
	$(UV) sync --frozen --all-extras --compile-bytecode
	touch $@

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet "uv>=0.9"
