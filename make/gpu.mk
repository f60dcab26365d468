# On a GPU (docs/gpu-testing.md). Where LLVM is installed, the first two build the tree.
# Elsewhere they run the one that `make gpu-tree` made on another machine, and build nothing.
#
# make test-gpu       PARTS="torch huge" picks among GPU_PARTS; PYTEST='-k sum' picks tests
# make bench-gpu      BENCH="grid launch" picks sections (bench/gpu/__main__.py)
# make gpu-tree       packs the programs and their libraries into build/gpu
# make test-gpu-tree  needs no GPU: packs the tree, and rehearses a part of the first two on the CPU

GPU_TREE := $(BUILD)/gpu
GPU_PYTHON ?= python3
GPU_JOBS ?= auto
# The tests and the benchmark stop after this long, report what has run, and fail. 0 is no limit.
GPU_SECONDS ?= 550

# In the order in which they run: the long ones last, so that a run which is cut short has tried most.
GPU_PARTS := torch python jobs cpu huge sanitizer suite programs
gpu_part = $(if $(filter python,$(1)),tests/clients/python/cuda/on_gpu.py,tests/gpu/test_gpu_$(1).py)
PARTS ?= $(GPU_PARTS)

# A worker that needs no LLVM installed.
STATIC_WORKER := $(BUILD)/static/opkiln-worker

$(STATIC_WORKER): $(call objects,$(WORKER_FOLDERS))
	@mkdir -p $(@D)
	$(LINK) $(LLVM_LIBS_static)

GPU_TEST_PROGRAMS = $(filter $(BUILD)/tests/test_kernels_%,$(TESTS)) $(BUILD)/tests/libon_device.so

.PHONY: gpu-tree gpu-ready test-gpu bench-gpu test-gpu-tree

gpu-tree:
	@scripts/deps --check build tree python cuda
	@$(MAKE) $(JOBS) --no-print-directory --silent python $(STATIC_WORKER) $(GPU_TEST_PROGRAMS)
	@packaging/gpu-tree $(GPU_TREE) $(BUILD) $(STATIC_WORKER) $(GPU_TEST_PROGRAMS)

gpu-ready:
	@$(GPU_PYTHON) harness/gpu_device.py
	@if command -v $(LLVM_CONFIG) >/dev/null; then $(MAKE) --no-print-directory gpu-tree; fi
	@test -x $(GPU_TREE)/bin/opkilnd || { echo "opkiln: there is no $(GPU_TREE), and no LLVM to build it with." \
	    "Run 'make gpu-tree' on a machine that has LLVM, and copy that folder here." >&2; exit 1; }

# The last folder has ml_dtypes for Python 3.12. Another Python must have its own.
GPU_PYTHON_PATH = harness bench $(GPU_TREE)/python $(GPU_TREE)/wheels/*.whl \
                  $(GPU_TREE)/$$($(GPU_PYTHON) -c 'import sys; print(sys.implementation.cache_tag)')
GPU_RUN = OPKILN_BUILD=$(abspath $(GPU_TREE)) PYTHONUNBUFFERED=1 \
          PYTHONPATH=$$(realpath $(GPU_PYTHON_PATH) | paste -sd:) \
          timeout --foreground --signal=INT --kill-after=20 $(GPU_SECONDS) $(GPU_PYTHON)

# Each process takes the next test, so that they run nearly in their order.
GPU_PYTEST = -q --tb=short --durations=10 --disable-plugin-autoload -p xdist \
             $(if $(filter-out 0,$(GPU_JOBS)),--numprocesses=$(GPU_JOBS) --maxschedchunk=1)

test-gpu: gpu-ready
	$(if $(filter-out $(GPU_PARTS),$(PARTS)),$(error PARTS has no $(filter-out $(GPU_PARTS),$(PARTS)); it has $(GPU_PARTS)))
	@OMP_NUM_THREADS=1 $(GPU_RUN) -m pytest $(GPU_PYTEST) $(foreach part,$(PARTS),$(call gpu_part,$(part))) $(PYTEST)

# Never beside the tests, even with -j.
bench-gpu: gpu-ready | $(filter test-gpu,$(MAKECMDGOALS))
	@$(GPU_RUN) -m gpu $(BENCH)

test-gpu-tree:
	@scripts/deps --check peers
	@OMP_NUM_THREADS=1 $(MAKE) --no-print-directory test-gpu bench-gpu GPU_DEVICE=cpu \
	    GPU_PYTHON=.peers/bin/python GPU_JOBS=2 PYTEST=--first-cases
