# The Python package. $(BUILD)/python holds it as links into the checkout, for PYTHONPATH; a wheel
# takes the native parts alone (clients/python/hatch_build.py).

# Any from 3.11 with NumPy 2: the extension keeps to the stable ABIs of both.
EXTENSION_PYTHON ?= .venv/bin/python
PYTHON_INCLUDES = $(shell "$(EXTENSION_PYTHON)" -c 'import numpy, shlex, sysconfig; \
    print(shlex.join(["-isystem", sysconfig.get_path("include"), "-isystem", numpy.get_include()]))')

PACKAGE := $(BUILD)/python/opkiln
PACKAGE_SOURCE := $(filter-out %/__pycache__,$(wildcard clients/python/opkiln/*))

FRAMEWORK_RUNS := test-in-peers test-in-oldest test-in-mindspore

.PHONY: python test-frameworks $(FRAMEWORK_RUNS)

$(BUILD)/obj/clients/python/%.o: INCLUDES = $(PUBLIC_INCLUDES) $(PYTHON_INCLUDES)

$(PACKAGE)/_core.abi3.so: $(call objects,clients/python/ext) $(BUILD)/lib/libopkiln.so
	@mkdir -p $(@D)
	$(LINK) -shared -L$(BUILD)/lib -lopkiln -Wl,-rpath,'$$ORIGIN/lib'

# For opkiln.torch.enable(). It needs nothing of PyTorch's until it is loaded.
TORCH_EXT := clients/python/torch_ext
TORCH_EXT_CXX := $(wildcard $(TORCH_EXT)/*.cpp)
# It must load with the oldest libstdc++ that the wheel is for. From C++20 on, std::string's code is
# compiled into its user; and that library has no sized `delete`.
TORCH_EXT_FLAGS := -std=c++20 -fno-sized-deallocation \
                   -Wall -Wextra -Wshadow -Wno-missing-field-initializers $(if $(WERROR),-Werror) $(PUBLIC_INCLUDES)

$(BUILD)/obj/$(TORCH_EXT)/%.o: $(TORCH_EXT)/%.cpp Makefile | $(BUILD)/.checked
	@mkdir -p $(@D)
	$(CXX) $(TORCH_EXT_FLAGS) -fPIC -fvisibility=hidden -fno-strict-aliasing $(MODE) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# nodelete: the dispatcher keeps its functions.
$(PACKAGE)/libopkiln_torch.so: $(call objects,$(TORCH_EXT)) $(TORCH_EXT_CXX:%.cpp=$(BUILD)/obj/%.o) $(BUILD)/lib/libopkiln.so
	@mkdir -p $(@D)
	$(LINK) -shared -L$(BUILD)/lib -lopkiln -lstdc++ -Wl,-z,nodelete,-rpath,'$$ORIGIN/lib'

python: $(PRODUCT) $(PACKAGE)/_core.abi3.so $(PACKAGE)/libopkiln_torch.so
	@find $(PACKAGE) -xtype l -delete
	@ln -sfr -t $(PACKAGE) $(PACKAGE_SOURCE) $(BUILD)/bin $(BUILD)/lib

test-programs bench-programs: python

FRAMEWORK_TESTS = $(wildcard tests/clients/python/frameworks/test_*.py)
FRAMEWORK_PYTEST = OPKILN_BUILD=$(BUILD) PYTHONPATH=$(abspath $(BUILD)/python) $(1)/bin/python -m pytest

# The environments are tested side by side, and each one's report is printed whole.
test-frameworks:
	@scripts/deps build python frameworks oldest
	@$(MAKE) $(JOBS) --no-print-directory python
	@$(MAKE) $(JOBS) --no-print-directory --output-sync --keep-going $(FRAMEWORK_RUNS)

test-in-peers:
	$(call FRAMEWORK_PYTEST,.peers) $(filter-out %mindspore.py,$(FRAMEWORK_TESTS))

test-in-oldest:
	$(call FRAMEWORK_PYTEST,.oldest) $(wildcard tests/clients/python/frameworks/test_torch_*.py)

test-in-mindspore:
	$(call FRAMEWORK_PYTEST,.mindspore) $(filter %mindspore.py,$(FRAMEWORK_TESTS))
