PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile
SCRATCH ?= build/benchmarks
READY := $(VENV)/.ready

.PHONY: demo test test-workflow docs lint validate reproduce bench lock

demo: $(READY)
	$(BIN)/tremula demo --out demo

test: $(READY)
	$(PYTEST) -m "not workflow"

test-workflow: $(READY)
	$(PYTEST) -m workflow --dist load

docs: $(READY)
	$(BIN)/mkdocs build

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

validate: $(READY)
	$(BIN)/python -m validation

# Inputs are simulated into SCRATCH once. PEERS names those that Debian lacks: see docs/validation.md.
bench: $(READY)
	$(BIN)/python -m benchmarks $(SCRATCH) $(PEERS)

# Needs the public data: see docs/papers.md.
reproduce: $(READY)
	$(BIN)/python -m validation.reproduce --out reproduced $(if $(SCDALI),--scdali $(SCDALI))

# Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		pyproject.toml -o requirements-dev.lock

$(READY): pyproject.toml requirements-dev.lock
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -r requirements-dev.lock
	$(BIN)/python -m pip install --quiet --no-deps -e .
	touch $@
