# The tests that cause faults. `make test` runs them scaled down.
#
# make test-faults   runs them at their full numbers
# make test-races    runs those of threads under ThreadSanitizer
# make soak          works 32 clients for ten minutes, or SOAK_SECONDS, under faults; CI does not run it

RACE_TESTS := tests/daemon/test_faults_races.py tests/daemon/test_back_pressure.py tests/clients/aclnn/test_aclnn.py
RACE_TESTS += $(patsubst %,tests/test_c_programs.py::test_program[unit_threads-%], \
              every_piece_is_done_once_whoever_else_calls threads_sleep_when_idle_and_all_wake_again)
RACE_TESTS += $(patsubst %,tests/test_c_programs.py::test_program[api-%], \
              threads_share_a_client_and_a_plan a_thread_joins_a_client_that_another_has_connected)
RACE_TESTS += tests/test_c_programs.py::test_program[plan_cache-threads_share_the_cache_and_a_displaced_plan_still_runs]
RACE_TESTS += tests/clients/python/test_python_processes.py::test_many_threads_share_the_functions

.PHONY: test-faults test-races soak

test-programs: $(BUILD)/tests/failing_malloc.so $(BUILD)/tests/typical_client

# It runs before a sanitizer is ready, so it has none.
$(BUILD)/tests/failing_malloc.so: tests/daemon/faults/failing_malloc.c | $(BUILD)/.checked
	$(CC) $(LANGUAGE) $(WARNINGS) -O2 -g -fno-builtin -fPIC -shared -o $@ $<

$(BUILD)/tests/typical_client: $(BUILD)/obj/tests/daemon/faults/typical_client.o $(BUILD)/lib/libopkiln.so
	$(LINK) $(LIBOPKILN)

ifeq ($(SANITIZE),thread)
$(BUILD)/bin/opkilnd: $(BUILD)/obj/tests/daemon/faults/seen_close.o
endif

test-faults:
	@OPKILN_FAULTS=full $(MAKE) --no-print-directory test TEST_JOBS=0 PYTEST='$(wildcard tests/daemon/test_faults_*.py)'

test-races:
	@$(MAKE) --no-print-directory test SANITIZE=thread TEST_JOBS=0 PYTEST='$(RACE_TESTS)'

soak:
	@$(MAKE) --no-print-directory test TEST_JOBS=0 PYTEST='--capture=no tests/soak/soak.py'
