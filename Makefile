# Every target sets up .venv first. To choose the interpreter: make PYTHON=python3.12 test
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test lint engines bench bench-peers review audit retail adult

demo: $(INSTALLED)
	$(BIN)/hushql demo

# Many tests start a process, which would compile the source again if no bytecode were kept.
test: $(INSTALLED)
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 2

# With these, and PostgreSQL and Java on the machine, the tests cover every engine.
engines: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[postgres,spark]'

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.accuracy
	$(BIN)/python -m benchmarks.reports
	$(BIN)/python -m benchmarks.within
	$(BIN)/python -m benchmarks.sparse
	$(BIN)/python -m benchmarks.tpcds
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.growth
	$(BIN)/python -m benchmarks.groups
	$(BIN)/python -m benchmarks.reading
	$(BIN)/python -m benchmarks.anonymity
	$(BIN)/python -m benchmarks.synthesis
	$(BIN)/python -m benchmarks.server

bench-peers: $(INSTALLED)
	$(BIN)/python -m benchmarks.sql_peers

review: $(INSTALLED)
	$(BIN)/python -m benchmarks.review

audit: $(INSTALLED)
	$(BIN)/python -m benchmarks.audit

# The worked examples download their data, unless it is named: make adult DATA=adult.data
retail: $(INSTALLED)
	$(BIN)/python -m examples.online-retail $(if $(DATA),"$(DATA)")

adult: $(INSTALLED)
	$(BIN)/python -m examples.adult $(if $(DATA),"$(DATA)")

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "hushql needs Python 3.11 or newer, and $(PYTHON) is older or missing." >&2; \
		echo "Install one, then name it: make PYTHON=python3.12 $(MAKECMDGOALS)" >&2; \
		exit 1; }
	$(PYTHON) -m venv .venv
