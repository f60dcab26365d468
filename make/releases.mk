# make test-releases: programs and registries of earlier releases, on this one (tests/releases).

.PHONY: test-releases
test-releases:
	@scripts/deps build tools python
	@$(MAKE) $(JOBS) --no-print-directory --silent all python
	scripts/test $(BUILD) $(wildcard tests/releases/test_*.py) $(PYTEST)
