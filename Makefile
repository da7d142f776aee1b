PYTHON ?= python3
DEMO := .venv-demo
DEV := .venv
GPU := .venv-gpu
DEVICES ?= pi4 pi5 haswell vm windows
GPU_PACKAGES ?= ".[train,tensorrt-rtx]"

# Two workers, each with one thread in its numerical libraries, so that they do not fight over two cores.
# Bytecode is cached, or each of the tests' child processes would compile PyTorch again.
PYTEST = PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 $(DEV)/bin/pytest -n 2 --dist loadfile

.PHONY: demo test test-devices test-gpu lint

demo: $(DEMO)/.ready
	$(DEMO)/bin/edgecervix stream --demo $(ARGS)

test: $(DEV)/.ready
	$(PYTEST) $(ARGS)

test-devices: $(DEV)/.ready
	$(PYTEST) -rA -o faulthandler_timeout=1800 $(DEVICES:%=tools/devices/test_%.py) $(ARGS)

ifneq ($(wildcard /dev/nvidiactl /etc/nv_tegra_release /usr/lib/wsl/lib/libcuda.so),)
test-gpu: $(GPU)/.ready
	$(GPU)/bin/python -m tools.gpu $(ARGS)
else
test-gpu: $(DEV)/.ready
	@echo "There is no NVIDIA driver here. This rehearses on a test double, and says nothing about a GPU."
	PYTHONPATH="$(CURDIR):$(CURDIR)/tests/support/on_double" $(DEV)/bin/python -m tools.gpu --rehearsal $(ARGS)
endif

lint: $(DEV)/.ready
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/mypy
	$(DEV)/bin/lint-imports --no-cache

$(DEMO)/.ready: pyproject.toml
	$(PYTHON) -m venv $(DEMO)
	$(DEMO)/bin/pip install --quiet --editable .
	touch $@

# A Jetson's TensorRT is a system package, and pycuda is compiled with the CUDA toolkit.
$(GPU)/.ready: pyproject.toml
	$(PYTHON) -m venv $(if $(wildcard /etc/nv_tegra_release),--system-site-packages) $(GPU)
	$(GPU)/bin/pip install --quiet --upgrade pip
	PATH="$$PATH:/usr/local/cuda/bin" $(GPU)/bin/pip install --quiet hypothesis pytest --editable $(GPU_PACKAGES)
	touch $@

# NVIDIA's bindings, without their libraries, are for checking our calls against the oldest and newest TensorRT.
BINDINGS = $(DEV)/bin/uv pip install --quiet --python $(DEV) --no-deps --only-binary :all: --target $(DEV)/tensorrt-bindings

$(DEV)/.ready: pyproject.toml
	$(PYTHON) -m venv $(DEV)
	$(DEV)/bin/pip install --quiet uv
	$(DEV)/bin/uv pip install --quiet --python $(DEV) --editable ".[dev]"
ifeq ($(shell uname -sm),Linux x86_64)
	$(BINDINGS)/oldest tensorrt-cu12-bindings==10.3.0 || echo "TensorRT 10.3 has no bindings for this Python; their test will skip."
	$(BINDINGS)/newest tensorrt-cu13-bindings
endif
	touch $@
