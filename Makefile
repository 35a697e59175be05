PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test test-slow lint benchmark

demo: .venv/installed
	$(BIN)/mammolab demo

test: .venv/installed
	$(BIN)/pytest -m "not slow"

test-slow: .venv/installed
	$(BIN)/pytest -m slow

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .peers/installed
	$(BIN)/python benchmarks/speed --peer-python .peers/bin/python $(PARTS)

# The peers get an environment of their own, which shares ours so that both use the same PyTorch.
.peers/installed: .venv/installed benchmarks/speed/peers/requirements.txt
	$(PYTHON) -m venv .peers
	echo $(CURDIR)/.venv/lib/*/site-packages > $$(echo .peers/lib/*/site-packages)/shared.pth
	.peers/bin/pip install --quiet --requirement benchmarks/speed/peers/requirements.txt
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
