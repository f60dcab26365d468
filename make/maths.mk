# make test-maths: derives the coefficients again, and tries each maths function on all of float32
# (tests/codegen/maths/sweep.c). STRIDE=N takes every Nth value, and FUNCTIONS="exp log" picks some.

STRIDE ?= 1
MATHS_PROBE := $(BUILD)/obj/tests/codegen/maths/probe.o

$(BUILD)/tests/test_unit_maths: $(MATHS_PROBE)

$(BUILD)/tests/sweep_maths: $(MATHS_PROBE) $(addprefix $(BUILD)/obj/tests/,codegen/maths/sweep.o support/check.o) \
                            $(call objects,base kernel) $(GENERATOR)
	$(LINK) $(LLVM_LIBS) -lm

.PHONY: test-maths
test-maths:
	@scripts/deps --check build python
	@$(MAKE) $(JOBS) --no-print-directory --silent $(BUILD)/tests/sweep_maths
	.venv/bin/python scripts/derive-coefficients --check
	$(BUILD)/tests/sweep_maths $(STRIDE) $(FUNCTIONS)
