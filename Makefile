PYTHON ?= python3
# The torch that development is tested with. darknetpy itself takes 2.11 and newer.
TORCH ?= torch==2.13.0
# With no NVIDIA driver, torch's CPU build spares gigabytes of CUDA. `TORCH_INDEX=` asks for PyPI's.
TORCH_INDEX ?= $(if $(shell command -v nvidia-smi),,https://download.pytorch.org/whl/cpu)

VENV := .venv
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
BIN := "$(CURDIR)/$(VENV)/bin"

.PHONY: build demo test lint wheels test-wheel test-arm64 test-windows compile-macos
.PHONY: gpu-check sanitize bench accuracy loop-accuracy cfgs clean
.NOTPARALLEL:

build: $(VENV)/.installed
	$(BIN)/python -m csrc.build

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
ifneq ($(TORCH_INDEX),)
	$(BIN)/python -m pip install --quiet --no-deps --retries 1 --timeout 10 --index-url "$(TORCH_INDEX)" "$(TORCH)" \
		|| echo "That index gave no torch, so it comes from pip's usual one, perhaps with CUDA."
endif
	$(BIN)/python -m pip install --quiet "setuptools>=77" "pybind11>=2.12" ninja filelock "$(TORCH)"
	$(BIN)/python -c "from csrc import build; print(*build.requirements())" > $(VENV)/nvcc.txt
	$(BIN)/python -m pip install --quiet --requirement $(VENV)/nvcc.txt pip
	$(BIN)/python -m pip install --no-build-isolation --editable ".[dev]"
	touch $@

DEMO := shapes.data ../../cfg/shapes.cfg
TRAINED := $(DEMO) backup/shapes_final.weights

# FLAGS goes to each command, as in `make demo FLAGS=-nogpu`.
demo: build
	$(BIN)/python data/shapes.py data/shapes
	cd data/shapes && $(BIN)/darknetpy detector train $(DEMO) -seed 1 $(FLAGS)
	cd data/shapes && $(BIN)/darknetpy detector map $(TRAINED) $(FLAGS)
	cd data/shapes && $(BIN)/darknetpy detector test $(TRAINED) images/valid_000.jpg -dont_show $(FLAGS)
	@echo "The prediction is drawn in data/shapes/predictions.jpg"

lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A file stays with one worker. Idle OpenMP threads must sleep, or they hold the other's core.
WORKERS ?= 2
test: lint
	OMP_WAIT_POLICY=passive $(BIN)/python -m pytest -q -n $(WORKERS) --dist loadfile

# Other platforms, from x86-64 Debian with micromamba. See docs/architecture.md.
wheels test-wheel test-arm64 test-windows compile-macos: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet auditwheel patchelf uv
	PYTHONPATH=.ci $(BIN)/python -m platforms $@ $(FLAGS)

# What only a GPU can show, with this Python as it is: no .venv, no network. See docs/architecture.md.
REPORT ?= build/gpu-check
LIMIT ?= 470
gpu-check:
	PYTHONPATH=".ci$${PYTHONPATH:+:$$PYTHONPATH}" $(PYTHON) -m gpu_check --report "$(REPORT)" \
		--seconds $(LIMIT) $(if $(REHEARSE),--rehearse) $(if $(STAGES),build $(STAGES))

# The CPU kernels' tests under AddressSanitizer and UBSan, on a copy of the package.
SANITIZED := build/sanitize
sanitize: build
	mkdir -p $(SANITIZED) && cp -r darknetpy $(SANITIZED)
	CXX="$(CXX) -g1 -fsanitize=address,undefined -fno-sanitize-recover=all" $(BIN)/python -c \
		"import pathlib, shutil; from csrc import build, toolchain; \
		shutil.copy(build.build_cpu(pathlib.Path('$(SANITIZED)'), toolchain.current()), '$(SANITIZED)/darknetpy')"
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0 $(BIN)/pytest -q -s -o pythonpath="$(SANITIZED) tests tests/helpers" \
		-k "not emulated" tests/ops/test_ops.py tests/model/test_parity.py tests/engine tests/test_properties.py

# Training speed, for docs/results.md. DATA is a .data file of three classes whose lists are relative to
# its own folder; without it the images are generated. Results go to build/bench. With AVX2=1, a
# newer processor runs only AVX2 code, ours and PyTorch's alike.
HOLD := $(if $(AVX2),ATEN_CPU_CAPABILITY=avx2 ONEDNN_MAX_CPU_ISA=AVX2 MKL_ENABLE_INSTRUCTIONS=AVX2)
BENCH := $(CURDIR)/build/bench
bench: bench-yolo-fastest-16-320 bench-yolov4-tiny-8-416 bench-yolov4-4-416

bench-%: build
	mkdir -p "$(BENCH)"
	set -- $$(echo $* | sed -E 's/-([0-9]+)-([0-9]+)$$/ \1 \2/') && cd "$(dir $(or $(DATA),.))" && \
	$(BIN)/darknetpy cfg $$1 -classes 3 -width $$3 -height $$3 > "$(BENCH)/$$1.cfg" && \
	$(HOLD) $(BIN)/darknetpy bench "$(BENCH)/$$1.cfg" $(notdir $(DATA)) -set batch=$$2 -set subdivisions=1 \
		-json "$(BENCH)/$$1.json" $(FLAGS)

# Accuracy, for docs/results.md. These take hours, and go on where they stopped.
accuracy: build
	PYTHONPATH=.ci $(BIN)/python -m benchmarks.fit $(FLAGS)

loop-accuracy: build
	PYTHONPATH=.ci $(BIN)/python -m benchmarks.loop $(FLAGS)

# Rewrites the published models in cfg/ from their builders, and docs/cfg.md from the parser's table.
cfgs: build
	for file in cfg/yolo*.cfg; do $(BIN)/darknetpy cfg $$(basename $$file .cfg) -classes 80 > $$file; done
	$(BIN)/python -m darknetpy.graph.manual > docs/cfg.md

clean:
	rm -rf build dist darknetpy/*.so data/shapes
