# Without bytecode every import of torch or scipy is compiled again.
unexport PYTHONDONTWRITEBYTECODE

PYTHON ?= python3
VENV ?= .venv
UV := $(shell command -v uv 2>/dev/null || echo .tools/bin/uv)
BIN := $(VENV)/bin
# Each target adds what it runs to the one environment, and removes nothing.
SYNC := UV_PROJECT_ENVIRONMENT=$(VENV) $(UV) sync --frozen --inexact
# vLLM needs a GPU, and conflicts with Flower.
EXTRAS := --all-extras --no-extra vllm

.PHONY: evals evals-text test test-all gpu-test lint floors wheel-test docs bench install pins

evals: uv.lock
	$(SYNC) --no-dev --extra tabular --extra anonymeter
	$(BIN)/pytest evals -m tabular $(ARGS)

evals-text: uv.lock
	$(SYNC) --no-dev --extra text --extra textattack --extra openai
	$(BIN)/pytest evals -m text $(ARGS)

test: install
	$(BIN)/pytest tests -n 2 -m "not slow" $(ARGS)

test-all: install
	$(BIN)/pytest tests -n 2 $(ARGS)

# Given PYTHON, it uses that interpreter as it is, and needs neither uv nor a network.
ifeq ($(origin PYTHON),command line)
GPU_PYTHON := $(PYTHON)
else
GPU_PYTHON := $(BIN)/python
gpu-test: install
endif
gpu-test:
	PYTHONPATH=src$${PYTHONPATH:+:$$PYTHONPATH} PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 HF_HUB_OFFLINE=1 CLINGATE_REQUIRE_GPU=1 \
		$(GPU_PYTHON) -m pytest -c tests/gpu/gpu.ini --confcutdir tests/gpu tests/gpu/test_on_gpu.py $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The core's tests on the oldest libraries that pyproject.toml allows. ARGS=quick runs a few.
floors: | $(UV)
	bash .ci/floors $(UV) $(ARGS)

wheel-test: uv.lock
	bash .ci/wheel $(UV) $(PYTHON)

# Rewrites the generated reference, and the output that the pages show.
docs: install
	CLINGATE_REWRITE_DOCS=1 $(BIN)/pytest tests/docs -n 2 $(ARGS)

bench: uv.lock
	$(SYNC) $(EXTRAS) --group bench --compile-bytecode
	$(BIN)/python -m benchmarks $(ARGS)

# Compiling takes seconds even when nothing has changed.
install: uv.lock
	$(SYNC) $(EXTRAS) --check --quiet 2>/dev/null || $(SYNC) $(EXTRAS) --compile-bytecode

pins: uv.lock
	$(UV) export --quiet --frozen $(EXTRAS) --no-emit-project --no-header -o requirements.lock.txt

uv.lock: pyproject.toml | $(UV)
	$(UV) lock
	touch $@

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet "uv>=0.9"
