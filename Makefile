ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif

# An editable install is not compiled. Where Python may not keep bytecode, each process would spend a second on that.
COMPILE = $(BIN)/python -m compileall -q agent evals prompts tools phyrpr_refine

.PHONY: demo test test-live lint

demo: .venv/.installed
	$(BIN)/phyrpr run --image examples/ball.jpg --view side --arrow bounce:150,118,690,369

test: .venv/.installed-dev
	$(COMPILE)
	$(BIN)/pytest -q -n logical --maxprocesses 4 --dist worksteal

test-live: .venv/.installed-dev
	PHYRPR_TEST_LIVE=1 $(BIN)/pytest -q -s -rs tests/live

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/lint-imports

.venv/.installed: TARGET = .
.venv/.installed-dev: TARGET = .[dev]
.venv/.installed .venv/.installed-dev: pyproject.toml
	@echo "Setting up .venv. The first time, this downloads PyTorch and takes a few minutes."
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable "$(TARGET)"
	$(COMPILE)
	@touch $@ .venv/.installed
