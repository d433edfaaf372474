PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs bench clean

demo: $(VENV)/.run
	mkdir -p build
	$(BIN)/bellmix cluster examples/penguins.csv \
		--output build/rows.csv --report build/report.html

test: $(VENV)/.test
	$(BIN)/python -m pytest -q --numprocesses auto --maxprocesses 4

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check src tests benchmarks docs/*.py examples/*.py
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.test
	$(BIN)/python docs/make_api.py
	$(BIN)/python docs/make_pages.py

bench: $(VENV)/.test
	$(BIN)/python -m benchmarks $(SUITES)

clean:
	rm -rf $(VENV) build

$(VENV)/.run: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint: $(VENV)/.%: $(VENV)/.run
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
