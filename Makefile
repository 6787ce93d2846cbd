FITS := import sys; sys.exit(sys.version_info < (3, 11))
PYTHON ?= $(shell for p in python3 python3.14 python3.13 python3.12 python3.11 python; do \
	$$p -c '$(FITS)' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet -c constraints.txt -e
CORE := .venv/.core
EVERYTHING := .venv/.installed

.PHONY: install run test lint docs
install: $(EVERYTHING)

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "neurank needs Python 3.11 or later: make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv .venv

$(CORE): pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

$(EVERYTHING): pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]'
	sh scripts/compile_kernels.sh $(BIN)/neurank
	touch $@ $(CORE)

run: $(CORE)
	$(BIN)/neurank run -m ranker=ranknet,listnet,lambdamart,random_forest features=full,ltr_s importance=true out=results/demo
	$(BIN)/neurank report results/demo --format html --output results/demo/report.html

test: $(EVERYTHING)
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

lint: $(EVERYTHING)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(EVERYTHING)
	$(BIN)/python scripts/make_reference.py
