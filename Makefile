PYTHON ?= python3
BIN := .venv/bin
GPU_TESTS := tests/backends tests/solvers tests/harness/test_plans.py tests/harness/test_gpu_profile.py

.PHONY: bench test test-slow test-gpu-simulated lint gpu

bench: .venv/installed
	$(BIN)/linbench run $(ARGS)

# Idle BLAS and OpenMP threads spin by default, and would starve the other process.
test test-slow test-gpu-simulated: export OPENBLAS_THREAD_TIMEOUT = 4
test test-slow test-gpu-simulated: export OMP_WAIT_POLICY = passive
test: .venv/installed
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow" $(ARGS)

test-slow: .venv/installed
	$(BIN)/pytest -n 2 --dist worksteal -m slow $(ARGS)

test-gpu-simulated: .venv/installed
	$(BIN)/pytest -n 2 --dist worksteal -m gpu --simulate-gpu $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Uses $(PYTHON) as it is, since a GPU machine has its own builds of PyTorch and JAX.
# A failed test fails the target, but only after the benchmarks have been saved.
gpu:
	OMP_NUM_THREADS=1 $(PYTHON) -m pytest -m gpu -q -n auto --dist worksteal $(GPU_TESTS); tests=$$?; \
	$(PYTHON) -m linbench run --profile gpu $(ARGS) && exit $$tests

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[all,dev]'
	touch $@
