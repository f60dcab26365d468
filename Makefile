# make          builds everything into build/
# make demo     runs the operators through a daemon of its own, cold and warm
# make test     runs the tests; SANITIZE=address,undefined or SANITIZE=thread builds them so
# make test-frameworks  installs the oldest and newest PyTorch, transformers, MindSpore and Dask, and tests their plugins
# make test-targets     runs the kernels of AArch64 under qemu, and AVX-512's IR
# make test-cuda        tests the GPU's back end with no GPU, in emulation
# make test-releases    runs programs and registries of earlier releases on this one
# make test-maths       tries the maths functions on all of float32, which takes hours; STRIDE=251 samples it
# make test-library     runs each built-in body, and each of MindSpore's records, in all of its dtypes
# make test-gpu         on a GPU: compares with the CPU and PyTorch, and runs compute-sanitizer (make/gpu.mk)
# make gpu-tree         packs what test-gpu and bench-gpu need on a machine that cannot build it
# make test-llvm        builds with the newest LLVM of conda-forge, and runs its kernels
# make soak     works 32 clients for ten minutes while their daemon is killed and its files deleted
# make fuzz     fuzzes each parser for a minute
# make bench    times opkiln beside NumPy and PyTorch; BENCH=quick or BENCH="grid latency" picks sections
#               BENCH=jobs BENCH_JOBS="q6 gelu" BENCH_PEERS=jax picks among the jobs (bench/jobs/choice.py)
#               BENCH=programs BENCH_PROGRAMS="llama points" picks programs; BENCH_START=warm skips the cold start
#               BENCH=columns BENCH_ROWS=100000 sets the size of its tables
# make bench-against REV=COMMIT  times this build beside that one; BENCH=small for the small calls alone
# make bench-gpu        on a GPU: times opkiln beside PyTorch, torch.compile, CuPy and a copy
# make lint     the includes, clang-format, clang-tidy, ruff and mypy; `make format` applies the formatters
# make install  installs under PREFIX (/usr/local) and DESTDIR; `make uninstall` removes it again
# make deb      makes a Debian package in build/; `make test-deb` installs it in private, and runs it
# make wheel    makes a self-contained manylinux wheel in dist/; `make test-wheel` runs it in a fresh Debian root
# make deps     installs what all of these need
#
# LLVM_CONFIG=PATH builds with another LLVM, from 19 on. LLVM_LINK=static puts it inside the worker.
# Only demo, deps, bench, wheel and the test targets install packages, and they say so first.

comma := ,
BUILD ?= build$(if $(SANITIZE),/$(subst $(comma),-,$(SANITIZE)))
CFLAGS ?= -O2 -g
VERSION := $(shell sed -n 's/.*VERSION "\(.*\)"/\1/p' base/version.h)
# Of the libraries. It rises only with a change that breaks programs already linked.
SOVERSION := 0
JOBS := $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
            -Wno-missing-field-initializers $(if $(WERROR),-Werror)
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -include base/old_libc.h
# Link-time optimisation lets HOT_PATH (base/error.h) inline a small call across files.
MODE := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer,-flto=auto)
ALL_CFLAGS = $(LANGUAGE) $(WARNINGS) -fPIC -fvisibility=hidden -pthread $(MODE) $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(ALL_CFLAGS) -Wl,-z,relro,-z,now,--as-needed $(LDFLAGS) -o $@ $(filter %.o,$^) -ldl

INCLUDES = -I.
PUBLIC_INCLUDES := -Iclients/c/include
LIBOPKILN := -L$(BUILD)/lib -lopkiln -Wl,-rpath,'$$ORIGIN/../lib'

# The files of these folders, and of the folders in them.
files = $(sort $(foreach folder,$(1),$(wildcard $(folder)/$(2) $(folder)/*/$(2))))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(call files,$(1),*.c))
programs = $(patsubst %.c,$(BUILD)/%,$(wildcard $(1)))
WORKER_FOLDERS := base kernel codegen
CORE := $(call objects,base json kernel ops runtime)
GENERATOR := $(filter-out %/worker.o,$(call objects,codegen))
PRODUCT := $(addprefix $(BUILD)/,bin/opkilnd bin/opkiln-worker bin/opkiln lib/libopkiln.so)
EXAMPLES := $(call programs,examples/*.c)
BENCHMARKS := $(call programs,bench/*.c)
TEST_SOURCE := $(shell find tests -name 'test_*.c')
TESTS := $(addprefix $(BUILD)/tests/,$(basename $(notdir $(TEST_SOURCE))))

.PHONY: all demo test test-library bench lint format deps clean test-programs bench-programs
.DELETE_ON_ERROR:
.SECONDARY:

all: $(PRODUCT) $(EXAMPLES)

# The product

$(BUILD)/obj/%.o: %.c Makefile | $(BUILD)/.checked
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(INCLUDES) -MMD -MP -c -o $@ $<

$(BUILD)/.checked:
	@scripts/deps --check build
	@mkdir -p $(addprefix $(BUILD)/,bin lib examples bench tests) && touch $@

# Everything outside the library is built against its public header alone.
$(BUILD)/obj/clients/cli/%.o $(BUILD)/obj/examples/%.o $(BUILD)/obj/bench/%.o: INCLUDES = $(PUBLIC_INCLUDES)
$(BUILD)/obj/codegen/%.o: INCLUDES = -I. $(LLVM_INCLUDES)
$(BUILD)/obj/tests/%.o: INCLUDES = -I. $(PUBLIC_INCLUDES) $(LLVM_INCLUDES)

# These embed files (base/embed.h), which link-time optimisation would lose track of.
$(BUILD)/obj/ops/record/builtin.o: $(wildcard ops/record/builtin/*)
$(BUILD)/obj/proto/interface.o: $(wildcard proto/*.varlink)
$(BUILD)/obj/registry/store/schema.o: registry/store/schema.sql
$(addprefix $(BUILD)/obj/,ops/record/builtin.o proto/interface.o registry/store/schema.o): MODE += -fno-lto

# Cached kernels are used only by a worker built from the same source with the same LLVM. The include
# lint sees to it that these folders use no file outside themselves.
GENERATOR_SOURCE := $(call files,$(WORKER_FOLDERS),*.[ch])
GENERATOR_ID = -DGENERATOR_ID='"$(shell cat $(GENERATOR_SOURCE) | sha256sum | cut -c1-16), LLVM $(shell $(LLVM_CONFIG) --version)"'
$(BUILD)/obj/kernel/generator_id.o: $(GENERATOR_SOURCE)
$(BUILD)/obj/kernel/generator_id.o: INCLUDES += $(GENERATOR_ID)

$(BUILD)/bin/opkilnd: $(CORE) $(call objects,proto registry daemon)
	$(LINK) -luv -lsqlite3 -lcjson -lm

$(BUILD)/bin/opkiln-worker: $(call objects,$(WORKER_FOLDERS))
	$(LINK) $(LLVM_LIBS)

# nodelete: its threads and fork handlers must outlive a dlclose().
$(BUILD)/lib/libopkiln.so.$(SOVERSION): $(CORE) $(call objects,proto clients/c) clients/c/libopkiln.map
	$(LINK) -shared -Wl,-soname,$(@F),-z,nodelete,--version-script=clients/c/libopkiln.map -lcjson -lm

$(BUILD)/lib/%.so: $(BUILD)/lib/%.so.$(SOVERSION)
	ln -sf $(<F) $@

$(BUILD)/bin/opkiln: $(call objects,clients/cli) $(BUILD)/lib/libopkiln.so
	$(LINK) $(LIBOPKILN) -lcjson

$(EXAMPLES) $(BENCHMARKS): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/lib/libopkiln.so
	$(LINK) $(LIBOPKILN) -lm

$(BUILD)/bench/libbandwidth.so: bench/grid/bandwidth.c bench/timing.h | $(BUILD)/.checked
	$(CC) $(ALL_CFLAGS) -march=native -shared -o $@ $<

# Tests: those named test_unit_* link the modules themselves, and the rest use the library.

$(foreach test,$(TEST_SOURCE:.c=),$(eval $(BUILD)/tests/$(notdir $(test)): $(BUILD)/obj/$(test).o))

$(BUILD)/tests/test_unit_%: $(BUILD)/obj/tests/support/check.o $(CORE) $(GENERATOR)
	$(LINK) $(LLVM_LIBS) -lcjson -lm

$(BUILD)/tests/test_%: $(call objects,tests/support) $(BUILD)/lib/libopkiln.so
	$(LINK) $(LIBOPKILN) -lm

test-programs: all $(TESTS)
bench-programs: all $(BENCHMARKS) $(BUILD)/bench/libbandwidth.so

# Most tests wait for one compile at a time, so two run at once.
TEST_JOBS ?= 2

test:
	@scripts/deps build tools python
	@$(MAKE) $(JOBS) --no-print-directory test-programs
	scripts/test $(BUILD) --numprocesses=$(TEST_JOBS) --dist=worksteal $(PYTEST)

test-library:
	OPKILN_EVERY_ROW=1 $(MAKE) --no-print-directory test PYTEST=tests/ops/test_library.py

demo:
	@scripts/deps build
	@$(MAKE) $(JOBS) --no-print-directory --silent all
	@scripts/demo $(BUILD)

RUN_BENCH = OPKILN_BUILD=$(BUILD) PYTHONPATH=harness:$(BUILD)/python $(or $(BENCH_PYTHON),.peers/bin/python)

# OpenMP's idle threads would otherwise spin on through the next rival's turn.
bench: export KMP_BLOCKTIME := 1
bench:
	@scripts/deps --check build python peers
	@scripts/deps $(filter columns jobs programs,$(or $(BENCH),columns jobs programs))
	@$(MAKE) $(JOBS) --no-print-directory --silent bench-programs
	$(RUN_BENCH) bench/run.py $(BENCH)

deps:
	@scripts/deps build tools cross fuzz deb tree python cuda lint peers

C_FILES = $(shell find base json kernel ops runtime proto registry codegen daemon clients examples bench tests -name '*.[ch]' -o -name '*.cpp')

# Ruff's cache outlives a module's move, which changes how other files' imports sort.
lint format: export RUFF_NO_CACHE := true
lint:
	@scripts/deps --check build python cuda lint
	.venv/bin/python scripts/lint-includes
	clang-format-19 --dry-run -Werror $(C_FILES)
	.venv/bin/ruff format --check
	.venv/bin/ruff check
	.venv/bin/mypy
	printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P $(shell nproc) -I{} clang-tidy-19 --quiet {} -- \
	    $(LANGUAGE) $(WARNINGS) -I. $(PUBLIC_INCLUDES) $(LLVM_INCLUDES) $(PYTHON_INCLUDES) $(CUDA_INCLUDES) -DGENERATOR_ID='""'
	clang-tidy-19 --quiet $(filter-out $(TORCH_EXT_CXX),$(filter %.cpp,$(C_FILES))) -- -std=c++11 -Wall -Wextra $(PUBLIC_INCLUDES)
	clang-tidy-19 --quiet $(TORCH_EXT_CXX) -- $(TORCH_EXT_FLAGS)

format:
	clang-format-19 -i $(C_FILES)
	.venv/bin/ruff check --select I --fix
	.venv/bin/ruff format

clean:
	rm -rf build

include make/against.mk
include make/cuda.mk
include make/faults.mk
include make/fuzz.mk
include make/gpu.mk
include make/install.mk
include make/llvm.mk
include make/maths.mk
include make/python.mk
include make/releases.mk
include make/targets.mk
include make/wheel.mk
include make/aclnn.mk

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
