# make wheel, and make test-wheel (docs/install.md).

.PHONY: wheel test-wheel

wheel:
	@scripts/deps wheel
	@packaging/manylinux/build .manylinux dist

# The build is only for the tests' own helpers.
test-wheel: wheel
	@scripts/deps build python root
	@$(MAKE) $(JOBS) --no-print-directory --silent all
	scripts/test $(BUILD) tests/packaging/manylinux_wheel.py $(PYTEST)
