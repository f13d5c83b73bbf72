# Without bytecode every import of torch or scipy is compiled again.
unexport PYTHONDONTWRITEBYTECODE

PYTHON ?= python3
UV := $(shell command -v uv 2>/dev/null || echo .tools/bin/uv)
BIN := .venv/bin
# vLLM needs a GPU, and conflicts with Flower.
EXTRAS := --all-extras --no-extra vllm

.PHONY: evals test test-all gpu-test lint wheel-test bench install pins

evals: install
	$(BIN)/pytest evals -m tabular $(ARGS)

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
