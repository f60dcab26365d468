# make test-targets: runs the kernels that an x86-64 machine may have no instructions for, against the
# reference (tests/codegen/other_targets.py).

# The product as it is on AArch64, for qemu. Only the worker, which needs LLVM, stays this
# machine's: it compiles for any target. Its own objects are built for AArch64 too, but not linked.
CROSS := $(BUILD)/aarch64
CROSS_LIBS := $(CURDIR)/.cross/usr/lib/aarch64-linux-gnu
CROSS_GOALS = $(patsubst $(BUILD)/%,$(CROSS)/%,$(filter-out %/opkiln-worker,$(PRODUCT)) \
              $(filter-out $(BUILD)/tests/test_unit_%,$(TESTS)) $(call objects,codegen))

# A daemon whose worker writes AVX-512's IR, and compiles it for this machine.
STAND_IN := $(BUILD)/avx512

$(BUILD)/obj/tests/codegen/stand_in/worker.o: codegen/worker.c Makefile | $(BUILD)/.checked
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(INCLUDES) -Dcompile_image=compile_stand_in -MMD -MP -c -o $@ $<

$(STAND_IN)/opkiln-worker: $(call objects,base kernel) $(GENERATOR) $(addprefix $(BUILD)/obj/tests/codegen/stand_in/,worker.o avx512.o)
	@mkdir -p $(@D)
	$(LINK) $(LLVM_LIBS)

$(STAND_IN)/opkilnd: $(BUILD)/bin/opkilnd
	install -D $< $@

.PHONY: test-targets target-programs
target-programs: test-programs $(STAND_IN)/opkilnd $(STAND_IN)/opkiln-worker
	@$(MAKE) --no-print-directory BUILD=$(CROSS) CC=aarch64-linux-gnu-gcc \
	    LDFLAGS='-L$(CROSS_LIBS) -Wl,-rpath,$(CROSS_LIBS)' $(CROSS_GOALS)
	ln -sf ../../bin/opkiln-worker $(CROSS)/bin/

test-targets:
	@scripts/deps --check build cross python
	@$(MAKE) $(JOBS) --no-print-directory --silent target-programs
	scripts/test $(BUILD) tests/codegen/other_targets.py $(PYTEST)
