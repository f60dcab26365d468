# How LLVM is found and linked, and make test-llvm (tests/codegen/newest_llvm.py).

LLVM_CONFIG ?= llvm-config-19
LLVM_LINK ?= shared

LLVM_INCLUDES = -isystem $(shell $(LLVM_CONFIG) --includedir)
LLVM_LIBS = $(or $(LLVM_LIBS_$(LLVM_LINK)),$(error LLVM_LINK must be shared or static, not '$(LLVM_LINK)'))

# The loader finds a system's own LLVM, and is told where any other is.
LLVM_LIBS_shared = $(shell $(LLVM_CONFIG) --link-shared --ldflags --libs) \
                   $(addprefix -Wl$(comma)-rpath$(comma),$(filter-out /usr/lib%,$(shell $(LLVM_CONFIG) --libdir)))

# Only the parts in use, which need no more of a system than zlib and zstd. Without PIE a program has
# no relocations, which would take a tenth of its size.
LLVM_LIBS_static = -s -no-pie -Wl,--gc-sections \
                   $(shell $(LLVM_CONFIG) --link-static --ldflags --libs x86 aarch64 nvptx passes orcjit) \
                   -l:libstdc++.a -static-libgcc -l:libz.a -l:libzstd.a -lm -ldl

# Unoptimised, which builds several times sooner. The kernels are the same.
NEWEST_LLVM := $(BUILD)/newest-llvm

.PHONY: test-llvm
test-llvm:
	@scripts/deps build python cuda llvm
	@$(MAKE) $(JOBS) --no-print-directory --silent test-programs
	@$(MAKE) $(JOBS) --no-print-directory --silent BUILD=$(NEWEST_LLVM) CFLAGS=-O0 MODE= \
	    LLVM_CONFIG=$(CURDIR)/.llvm/bin/llvm-config $(addprefix $(NEWEST_LLVM)/bin/,opkilnd opkiln-worker)
	scripts/test $(BUILD) --numprocesses=$(TEST_JOBS) --dist=worksteal tests/codegen/newest_llvm.py $(PYTEST)
