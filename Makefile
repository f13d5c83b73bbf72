# Without bytecode every import of torch or scipy is compiled again.
unexport PYTHONDONTWRITEBYTECODE

PYTHON ?= python3
UV := $(shell command -v uv 2>/dev/null || echo .tools/bin/uv)
BIN := .venv/bin
# vLLM needs a GPU, and conflicts with Flower.
EXTRAS := --all-extras --no-extra vllm

.PHONY: evals test test-all lint wheel-test bench install pins

evals: install
	$(BIN)/pytest evals -m tabular $(ARGS)

test: install
	$(BIN)/pytest tests -n 2 -m "not slow" $(ARGS)

test-all: install
	$(BIN)/pytest tests -n 2 $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-test: install
	bash .ci/wheel $(UV)

bench: install
	$(UV) sync --quiet --frozen $(EXTRAS) --group bench --compile-bytecode
	$(BIN)/python -m benchmarks $(ARGS)

install: .venv/.installed

pins: install
	$(UV) export --quiet --frozen $(EXTRAS) --no-emit-project --no-header -o requirements.lock.txt

.venv/.installed: pyproject.toml | $(UV)
	$(UV) lock
	$(UV) sync --frozen $(EXTRAS) --compile-bytecode
	touch $@

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet "uv>=0.9"
