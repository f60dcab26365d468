# make bench-against REV=...: times this build beside another (bench/against.py). REV is a commit, or
# the folder of a checkout in which `make all python` has run. BENCH=small or BENCH=grid picks a
# part, and BENCH_CELLS the cells whose names hold its words.

AGAINST := $(BUILD)/bench/against

# $(call against_programs,FOLDER,CHECKOUT,BUILD): today's benchmarks, on that build's library.
against_programs = mkdir -p $(1) && for name in latency aclnn; do \
    $(CC) $(ALL_CFLAGS) $(patsubst -I%,-I$(2)/%,$(PUBLIC_INCLUDES)) -o $(1)/$$name bench/$$name.c \
        -L$(3)/lib -lopkiln_aclnn -lopkiln -Wl,-rpath,$(3)/lib || exit; done

.PHONY: bench-against
bench-against:
	@test -n '$(REV)' || { echo "opkiln: name the other build, as REV=COMMIT or REV=FOLDER." >&2; exit 1; }
	@scripts/deps --check build python peers
	@$(MAKE) $(JOBS) --no-print-directory --silent bench-programs
	@other=$$(if test -d '$(REV)'; then realpath '$(REV)'; else scripts/build-revision '$(REV)' all python; fi) && \
	    { test -e "$$other/build/python/opkiln/_core.abi3.so" || \
	      { echo "opkiln: run 'make all python' in $$other first." >&2; exit 1; }; } && \
	    $(call against_programs,$(AGAINST)/other,"$$other","$$other"/build) && \
	    $(call against_programs,$(AGAINST)/this,.,$(abspath $(BUILD))) && \
	    $(RUN_BENCH) bench/against.py "$$other" $(BENCH)
