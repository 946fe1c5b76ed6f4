PYTHON ?= python3
BIN := .venv/bin
# EXTRA=cuda installs JAX for NVIDIA GPUs too.
comma := ,

.PHONY: demo test test-all lint docs bench bench-gpu sweep

demo: .venv/installed
	$(BIN)/jaxirt demo --out results/demo --overwrite

test: .venv/installed-test$(EXTRA:%=+%)
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

test-all: .venv/installed-test$(EXTRA:%=+%)
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/lint-imports

docs: .venv/installed-docs
	$(BIN)/mkdocs build --strict

bench: .venv/installed-bench$(EXTRA:%=+%)
	$(BIN)/python -m benchmarks $(ROWS)

bench-gpu: .venv/installed$(EXTRA:%=-%)
	$(BIN)/python -m benchmarks.accelerator $(ROWS)

sweep: .venv/installed-bench$(EXTRA:%=+%)
	$(BIN)/python -m benchmarks.sweep $(ROWS)

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$(subst +,$(comma),$*)]"
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv
