# Each target makes .venv and installs what it needs there.
PYTHON ?= python3
EXTRAS ?= test
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/with-report
	$(BIN)/logloss score examples/cancer/logistic.csv --by size

# Whole files go to one worker, so that few kernels are compiled twice.
test: .venv/with-$(EXTRAS)
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/with-lint,test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/with-test,peers,dask,spark
	$(BIN)/python -m bench $(ARGS)

# Little of what is installed is ever imported, so it is not compiled ahead.
.venv/with-%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --editable '.[$*]'
	touch $@
