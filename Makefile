PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
RUNTIMES := $(VENV)-runtimes
# tflite-runtime 2.14 has no wheels for a Python after 3.11. With no 3.11 on Linux, the tests on other runtimes skip.
RUNTIMES_PYTHON ?= $(firstword $(foreach name,$(PYTHON) python3.11,$(shell \
	$(name) -c 'import sys; sys.exit((sys.platform, sys.version_info[:2]) != ("linux", (3, 11)))' 2>/dev/null && echo $(name))))

.PHONY: example test lint benchmark

# Converts the digits model and runs it. Installs no TensorFlow.
example: $(VENV)/base.installed
	mkdir -p build
	$(BIN)/tflc convert examples/digits -o build/digits.tflite
	$(BIN)/python examples/classify_digits.py build/digits.tflite

test: $(VENV)/dev.installed $(if $(RUNTIMES_PYTHON),$(RUNTIMES)/installed)
	TFLC_RUNTIMES_PYTHON=$(if $(RUNTIMES_PYTHON),$(abspath $(RUNTIMES))/bin/python) $(BIN)/pytest -n 2 $(ARGS)

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/basedpyright --pythonpath $(BIN)/python

# For a part of it: make benchmark ARGS='resnet50 vit --latency'
benchmark: $(VENV)/benchmarks.installed
	$(BIN)/python -m benchmarks.convert $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# NAME.installed marks that the extra NAME is in the environment; "base" is the package with no extra.
$(VENV)/%.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.$(if $(filter-out base,$*),[$*])'
	touch $@

$(RUNTIMES)/installed: tests/runtimes.txt
	$(RUNTIMES_PYTHON) -m venv $(RUNTIMES)
	$(RUNTIMES)/bin/pip install --quiet --requirement $<
	touch $@
