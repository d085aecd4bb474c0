PYTHON ?= python3
BIN := .venv/bin

.PHONY: bench test lint gpu

bench: .venv/installed
	$(BIN)/linbench run $(ARGS)

# Idle BLAS and OpenMP threads spin by default, and would starve the other process.
test: export OPENBLAS_THREAD_TIMEOUT = 4
test: export OMP_WAIT_POLICY = passive
test: .venv/installed
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Uses $(PYTHON) as it is, since a GPU machine has its own builds of PyTorch and JAX.
gpu:
	$(PYTHON) -m pytest -m gpu tests/backends tests/solvers tests/harness/test_plans.py
	$(PYTHON) -m linbench run --profile gpu $(ARGS)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[all,dev]'
	touch $@
