PYTHON ?= python3.15
WORKERS ?= 2
BIN := .venv/bin
# One torch thread for each worker, so that the workers do not compete for cores.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=$(WORKERS) --dist=loadgroup
# Many tests start a subprocess, which would otherwise compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-quick lint install-tools

run: .venv/app.stamp
	$(BIN)/prostate-demo app $(ARGS)

test: .venv/dev.stamp
	$(PYTEST) $(ARGS)

test-quick: .venv/dev.stamp
	$(PYTEST) -m "not slow" $(ARGS)

install-tools: .venv/dev.stamp node_modules

lint: install-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx eslint .

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/app.stamp: pyproject.toml requirements.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev.stamp: pyproject.toml requirements.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[compare,dicom-seg]" --group test --group lint
	$(BIN)/pip install --quiet --no-deps --group stubs
	touch $@ .venv/app.stamp

node_modules: package.json
	npm install --no-package-lock --no-audit --no-fund
	touch $@
