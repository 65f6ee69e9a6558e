PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin

.PHONY: setup run test lint bench openapi

setup: .venv/.ready

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet "uv==0.14.0"

.venv/.ready: pyproject.toml uv.lock | $(UV)
	$(UV) sync --frozen --inexact --compile-bytecode --python "$$($(PYTHON) -c 'import sys; print(sys.executable)')"
	$(BIN)/python -c "from solvers.game.solve import warm_up; warm_up()"
	touch $@

run: setup
	$(BIN)/bicplan serve

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

openapi: setup
	$(BIN)/python -m app.examples
	$(BIN)/python -m app.service openapi.json

bench: setup
	$(BIN)/python -m benchmarks $(if $(DATA),--data $(DATA)) $(ONLY)
