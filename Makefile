# Each target does its own set-up, in .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# The tests run side by side, so each keeps to one core.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses=auto

.PHONY: constraints demo dist docs pictures plugin reference test test-slow

# Pins keep their versions if they can. To move them: make constraints UPGRADE=--upgrade
constraints: .venv/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
	    --fork-strategy fewest --no-header --no-annotate --output-file constraints.txt $(UPGRADE)

demo: .venv/core
	$(BIN)/geosoc demo --overwrite

# What a release carries: the wheel, the plugin's zip and the manual.
dist: docs plugin
	rm -rf build/lib dist/*.whl
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .
	$(BIN)/python -m zipfile --create dist/geosoc_manual.zip site

docs: .venv/docs
	rm -rf site
	$(BIN)/python -m docs.website site
	@echo "Open site/index.html in a browser."

pictures: .venv/dev
	$(BIN)/python docs/pictures.py

plugin: .venv/docs
	$(BIN)/python -m qgis_plugin.build dist/geosoc_qgis.zip

reference: .venv/core
	$(BIN)/python docs/reference.py

test: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(PYTEST)

test-slow: .venv/dev
	$(PYTEST) -m slow --durations=15

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/uv: | .venv/pyvenv.cfg
	$(INSTALL) uv
	touch $@

.venv/core: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(INSTALL) --editable .
	touch $@

.venv/docs: .venv/core
	$(INSTALL) --editable ".[docs]"
	touch $@

.venv/dev: .venv/core
	$(INSTALL) --editable ".[all,dev]"
	touch $@
