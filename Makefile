# Needs only make and the Python of .python-version: ONNX Runtime has no build for a later one yet.
# Everything is installed in .venv.

VERSION := $(shell cat .python-version)
IS_IT = -c 'import sys; sys.exit(not sys.version.startswith("$(VERSION)."))'
PYTHON ?= $(shell for python in python$(VERSION) python3; do \
	$$python $(IS_IT) 2>/dev/null && echo $$python && break; done)
WANTS_GPU := .venv/.gpu
# On Linux the usual torch brings gigabytes of CUDA, so without a GPU its CPU build is tried first.
HAS_GPU := $(wildcard $(WANTS_GPU) /proc/driver/nvidia/version /usr/lib/wsl/lib/libcuda.so.1)
TORCH_INDEX ?= $(if $(HAS_GPU),,$(if $(filter Linux,$(shell uname)),https://download.pytorch.org/whl/cpu))

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt
TORCH_VERSION := $(shell sed -n 's/^torch==//p' constraints.txt)
INSTALLED := .venv/.installed

.PHONY: install install-gpu serve test test-hub lint pins

install: $(INSTALLED)

# The choice is remembered, so that a later update does not bring the CPU packages back.
install-gpu: | $(BIN)/pip
	touch $(WANTS_GPU)
	rm -f $(INSTALLED)
	$(MAKE) install

serve: install
	$(BIN)/cvaformer demo --if-empty
	$(BIN)/cvaformer serve

# One thread a worker: more would spin as they wait, and slow the other worker several times over.
test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# These download GPT-2 and Chronos-2.
test-hub: install
	$(BIN)/pytest -m hub

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Run after changing dependencies; needs uv. Pins move only if they must, or with UPGRADE=1.
pins:
	uv pip compile pyproject.toml --group dev --group benchmark --group serve --group serve-gpu \
		--universal --python-version $(VERSION) --fork-strategy fewest $(if $(UPGRADE),--upgrade) \
		--no-header --no-annotate --quiet --output-file constraints.txt

$(BIN)/pip:
	$(or $(PYTHON),$(error Python $(VERSION) was not found. Name it: make PYTHON=/path/to/python)) -m venv .venv

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --quiet 'pip>=25.1'
	$(if $(TORCH_INDEX),$(INSTALL) --no-deps --retries 1 --index-url $(TORCH_INDEX) torch \
		|| echo "The CPU build of torch cannot be reached. The usual one follows.")
	$(INSTALL) --editable . --group dev
ifneq ($(wildcard $(WANTS_GPU)),)
# The two ONNX Runtimes share their files, so both go first. "===" rules out torch's +cpu build.
	$(BIN)/python -m pip uninstall --yes onnxruntime onnxruntime-gpu
	$(INSTALL) --no-warn-conflicts 'torch===$(TORCH_VERSION)' --group serve-gpu
endif
	touch $@
