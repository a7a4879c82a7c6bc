# Each target does its own set-up, and needs only Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
# The SAM CLI pins other versions of our libraries, so it has an environment of its own.
SAM_VENV ?= .venv-sam
BENCH_VENV ?= .venv-bench

.PHONY: demo sandbox test soak bench lint format rehearse

demo: $(INSTALLED)
	@$(BIN)/syncline demo

sandbox: $(INSTALLED)
	@$(BIN)/syncline sandbox

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --dist worksteal

soak: $(INSTALLED)
	$(BIN)/python -m tests.proofs.soak $(ARGS)

bench: $(INSTALLED) $(BENCH_VENV)/.installed
	BENCH_VENV=$(BENCH_VENV) $(BIN)/python -m benchmarks $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

rehearse: $(INSTALLED) $(SAM_VENV)/.installed
	python=$$(tests/rehearsal/find-python $(SAM_VENV)) && \
	  SAM_VENV=$(SAM_VENV) PYTHON313="$$python" $(BIN)/pytest tests/rehearsal

$(SAM_VENV)/.installed: tests/rehearsal/requirements.txt
	$(PYTHON) -m venv $(SAM_VENV)
	$(SAM_VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

$(BENCH_VENV)/.installed: benchmarks/requirements.txt
	$(PYTHON) -m venv $(BENCH_VENV)
	$(BENCH_VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into $(VENV)"
	@$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "syncline needs Python 3.11 or later. Name one: make PYTHON=python3.13")'
	$(PYTHON) -m venv $(VENV)
