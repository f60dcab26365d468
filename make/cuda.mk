# make test-cuda: tests the CUDA back end with no GPU (tests/cuda). A stand-in worker adds host code
# to each image of PTX, and a stand-in driver runs that. It needs an x86-64 processor with AVX2.

# The folder of bin/ptxas and include/cuda.h.
CUDA_TOOLKIT = $(shell scripts/deps --cuda-home)
CUDA_INCLUDES = -isystem $(CUDA_TOOLKIT)/include
EMULATED := $(BUILD)/emulated
LIBCUDA := -L$(EMULATED) -l:libcuda.so.1

$(BUILD)/obj/tests/cuda/%.o: INCLUDES = -I. $(PUBLIC_INCLUDES) $(LLVM_INCLUDES) $(CUDA_INCLUDES)

$(EMULATED)/opkiln-worker: $(call objects,base kernel tests/cuda/worker) $(GENERATOR) $(BUILD)/obj/tests/codegen/stand_in/worker.o
	@mkdir -p $(@D)
	$(LINK) $(LLVM_LIBS)

$(EMULATED)/opkilnd: $(BUILD)/bin/opkilnd
	install -D $< $@

$(EMULATED)/libcuda.so.1: $(call objects,tests/cuda/driver)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-soname,$(@F),-z,nodelete,-Bsymbolic

# It has no path to the stand-in, so it takes whichever driver the loader finds.
$(BUILD)/tests/libon_device.so: $(BUILD)/obj/tests/cuda/on_device.o $(BUILD)/lib/libopkiln.so $(EMULATED)/libcuda.so.1
	$(LINK) -shared $(LIBOPKILN) $(LIBCUDA)

$(EMULATED)/emulation: $(addprefix $(BUILD)/obj/tests/,cuda/emulation.o cuda/worker/append.o cuda/worker/lower.o support/check.o) \
                       $(call objects,base kernel) $(GENERATOR) $(EMULATED)/libcuda.so.1
	$(LINK) $(LLVM_LIBS) $(LIBCUDA) -Wl,-rpath,'$$ORIGIN'

$(EMULATED)/contract: $(BUILD)/obj/tests/cuda/contract.o $(call objects,tests/support) $(BUILD)/lib/libopkiln.so $(EMULATED)/libcuda.so.1
	$(LINK) $(LIBOPKILN) $(LIBCUDA) -Wl,-rpath,'$$ORIGIN' -lm

.PHONY: cuda-programs cuda-test-programs test-cuda
cuda-programs: all $(addprefix $(EMULATED)/,opkilnd opkiln-worker libcuda.so.1) $(BUILD)/tests/libon_device.so
cuda-test-programs: cuda-programs test-programs $(addprefix $(EMULATED)/,emulation contract) $(BUILD)/obj/tests/cuda/api_check.o

test-cuda:
	@scripts/deps --check build python cuda peers
	@$(MAKE) $(JOBS) --no-print-directory --silent cuda-test-programs
	scripts/test $(BUILD) --numprocesses=$(TEST_JOBS) --dist=worksteal tests/cuda $(wildcard tests/clients/python/cuda) $(PYTEST)
