# make wheel, and make test-wheel (docs/install.md).

.PHONY: wheel test-wheel

wheel:
	@scripts/deps wheel
	@packaging/manylinux/build .manylinux dist

# A system that has only Python, and the C++ library that NumPy takes for granted.
# Debian 12's is the oldest Python that opkiln supports.
$(BUILD)/debian-root.tar:
	@mkdir -p $(@D)
	mmdebstrap --quiet --variant=essential --include=python3-venv,libstdc++6 bookworm $@

# The root mostly waits for downloads, so it is made beside the wheel. `all` is for the tests' helpers.
test-wheel:
	@scripts/deps build python peers wheel root
	@$(MAKE) $(JOBS) --no-print-directory --silent $(BUILD)/debian-root.tar wheel all
	scripts/test $(BUILD) tests/packaging/manylinux_wheel.py $(PYTEST)
