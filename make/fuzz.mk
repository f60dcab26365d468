# make fuzz: runs each harness of tests/fuzz for FUZZ_SECONDS; FUZZ="ini npy" picks some.

FUZZ ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 60
FUZZ_CC ?= clang-19

# These rules are for the inner make, whose BUILD is all instrumented.
$(BUILD)/obj/tests/fuzz/daemon_main.o: daemon/main.c Makefile | $(BUILD)/.checked
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(INCLUDES) -Dmain=daemon_main -Wno-missing-prototypes -MMD -MP -c -o $@ $<

$(BUILD)/bin/fuzz_messages: $(filter-out %/main.o,$(call objects,proto registry daemon)) $(BUILD)/obj/tests/fuzz/daemon_main.o
$(BUILD)/bin/fuzz_records $(BUILD)/bin/fuzz_ini: $(call objects,proto registry)
$(BUILD)/bin/fuzz_npy: $(call objects,proto clients/c) $(addprefix $(BUILD)/obj/clients/cli/,npy.o npy_header.o output.o)
$(BUILD)/bin/fuzz_keys: $(GENERATOR)
$(BUILD)/bin/fuzz_messages $(BUILD)/bin/fuzz_records: $(BUILD)/obj/tests/fuzz/mutate_json.o

$(BUILD)/bin/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(BUILD)/obj/tests/fuzz/fuzz.o $(CORE)
	$(LINK) -fsanitize=fuzzer -luv -lsqlite3 -lcjson $(LLVM_LIBS) -lm

.PHONY: fuzz
fuzz:
	@scripts/deps --check build fuzz
	@$(MAKE) $(JOBS) --no-print-directory --silent $(BUILD)/bin/opkiln-worker
	@$(MAKE) $(JOBS) --no-print-directory --silent BUILD=$(BUILD)/fuzz CC=$(FUZZ_CC) CFLAGS='-O1 -g' \
	    SANITIZE=fuzzer-no-link,address,undefined $(addprefix $(BUILD)/fuzz/bin/fuzz_,$(FUZZ))
	@ln -sf ../../bin/opkiln-worker $(BUILD)/fuzz/bin/
	scripts/fuzz $(BUILD)/fuzz $(FUZZ_SECONDS) $(FUZZ)
