PYTHON ?= python3
BIN := .venv/bin
DATA ?= data

.PHONY: install demo test wheel benchmark

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	$(BIN)/pip install -q --no-deps bert-extractive-summarizer==0.10.1 rsmtool==12.0.0  # references for tests
	touch $@

demo: install
	$(BIN)/maplag augment
	$(BIN)/natadv generate

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadgroup

wheel: install
	tools/check_wheel.sh

benchmark: install
	PYTHONPATH=tools $(BIN)/python -m benchmark --data $(DATA) $(CASES)
