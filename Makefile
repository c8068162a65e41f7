# Needs only Python 3.11 or later, and make. Everything is installed into virtual environments.
PYTHON ?= python3
# More flags for pytest, such as ARGS=--random-order or ARGS=tests/data.
ARGS ?=
# For the scoreboard: the folder of public data, and any data sets or groups by name.
DATA ?= ../shared/data
SETS ?=
BIN := .venv/bin
PYTEST := -m pytest -q -n auto --maxprocesses 4 --dist worksteal

.PHONY: demo test lint unit examples scoreboard packaging test-minimum test-newest clean

demo: $(BIN)/pythae-bf
	$(BIN)/pythae-bf run breast_cancer --out runs/demo

test: lint unit examples

# PLW1514, text opened without an encoding, is a preview rule and so has a line of its own.
lint: .venv/installed
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/ruff check --preview --select PLW1514 pythae_bf plugins examples
	$(BIN)/mypy

# Without bytecode, each process that a test starts would compile the package anew.
unit: .venv/installed
	PYTHONDONTWRITEBYTECODE= $(BIN)/python $(PYTEST) $(ARGS)

examples: .venv/installed
	PATH="$(CURDIR)/$(BIN):$$PATH" bash .ci/examples

scoreboard: .venv/installed
	$(BIN)/python -m benchmarks.scoreboard --data "$(DATA)" --out runs/scoreboard $(SETS)

packaging: .venv/installed
	PATH="$(CURDIR)/$(BIN):$$PATH" bash .ci/packaging

# The tests at either end of the versions that pyproject.toml allows. PYTHON makes the environment
# VENV, unless it exists. uv fills it, since pip cannot choose the lowest versions. It compiles
# nothing, so the tests must be free to, or each of their processes would compile torch anew.
test-minimum: RESOLUTION := lowest-direct
test-newest: RESOLUTION := highest
test-minimum test-newest: VENV = .venv-$*
test-minimum test-newest: test-%:
	test -f "$(VENV)/pyvenv.cfg" || $(PYTHON) -m venv "$(VENV)"
	"$(VENV)/bin/python" --version
	"$(VENV)/bin/python" -m pip install --quiet uv
	"$(VENV)/bin/uv" pip install --python "$(VENV)" --upgrade --resolution $(RESOLUTION) -e '.[test]'
	PYTHONDONTWRITEBYTECODE= "$(VENV)/bin/python" $(PYTEST) $(ARGS)

# What a user needs: no pins, and no development tools.
$(BIN)/pythae-bf: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -e '.[all]'

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@

clean:
	rm -rf .venv .venv-minimum .venv-newest .mypy_cache .pytest_cache .ruff_cache .hypothesis build dist
