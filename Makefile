# Each target does its own set-up, and needs Python 3.11 or later. test-integration and bench
# also install servers, so they need Debian or Ubuntu.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
# The SAM CLI pins other versions of our libraries, so it has an environment of its own.
SAM_VENV ?= .venv-sam
BENCH_VENV ?= .venv-bench
OAUTH_VENV ?= .venv-oauth
SDK_VENV ?= .venv-sdk

# What tests/integration needs from Debian. Missing ones are installed.
DEBIAN_PACKAGES := chromium fonts-noto-cjk mariadb-server nginx-light openssl postgresql

.PHONY: debian-packages demo sandbox test test-integration soak bench lint format rehearse

demo: $(INSTALLED)
	@$(BIN)/syncline demo

sandbox: $(INSTALLED)
	@$(BIN)/syncline sandbox

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --dist worksteal

test-integration: $(INSTALLED) $(OAUTH_VENV)/.installed $(SDK_VENV)/.installed debian-packages
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt playwright
	OAUTH_VENV=$(OAUTH_VENV) SDK_VENV=$(SDK_VENV) $(BIN)/pytest tests/integration $(ARGS)

debian-packages:
	@missing=$$(for name in $(DEBIAN_PACKAGES); do \
	  dpkg-query -W -f '$${Status}' $$name 2>/dev/null | grep -q 'ok installed' || echo $$name; done); \
	[ -z "$$missing" ] || { sudo=$$([ $$(id -u) = 0 ] || echo sudo); $$sudo apt-get update -qq && \
	  $$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $$missing; }

soak: $(INSTALLED)
	$(BIN)/python -m tests.proofs.soak $(ARGS)

bench: $(INSTALLED) $(BENCH_VENV)/.installed debian-packages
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

$(OAUTH_VENV)/.installed: tests/integration/oauth/requirements.txt
	$(PYTHON) -m venv $(OAUTH_VENV)
	$(OAUTH_VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

# The SDKs have many thousands of modules, most of which are never imported.
$(SDK_VENV)/.installed: tests/integration/sdks/requirements.txt
	$(PYTHON) -m venv $(SDK_VENV)
	$(SDK_VENV)/bin/pip install --quiet --disable-pip-version-check --no-compile --requirement $<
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
