# make install and make uninstall, under $(DESTDIR)$(PREFIX), and make deb (docs/install.md).

PREFIX ?= /usr/local
LIBDIR ?= lib
LDCONFIG ?= ldconfig

MAN_PAGES := $(patsubst packaging/%.in,$(BUILD)/%,$(wildcard packaging/man/*.in))
all: $(MAN_PAGES)

$(BUILD)/man/%: packaging/man/%.in packaging/man/from-help $(BUILD)/bin/opkiln $(BUILD)/bin/opkilnd
	@mkdir -p $(@D)
	packaging/man/from-help $< $(BUILD)/bin $(VERSION) >$@

# What is installed, as SOURCE:PLACE with each place under the prefix. packaging/install tells a
# program, a link and a template by the source. @LIBDIR@ in a place stands for LIBDIR.
installed_files = $(foreach file,$(1),$(file):$(2)/$(notdir $(file:.in=)))
installed_headers = $(foreach file,$(shell cd $(1) && find * -name '*.h'),$(1)/$(file):$(2)/$(file))
installed_library = $(call installed_files,$(BUILD)/lib/lib$(1).so.$(SOVERSION) $(BUILD)/lib/lib$(1).so,@LIBDIR@)

INSTALLED += $(call installed_files,$(addprefix $(BUILD)/bin/,opkiln opkilnd opkiln-worker),bin)
INSTALLED += $(call installed_files,README.md CHANGELOG.md,share/doc/opkiln) $(call installed_files,$(wildcard docs/*),share/doc/opkiln/docs)
INSTALLED += $(foreach page,$(MAN_PAGES),$(page):share/man/man$(subst .,,$(suffix $(page)))/$(notdir $(page)))
INSTALLED += $(call installed_files,$(wildcard systemd/system/*.in),lib/systemd/system)
# Under ~/.local, or a prefix in XDG_DATA_DIRS, a user's systemd looks only in share/.
INSTALLED += $(call installed_files,$(wildcard systemd/user/*.in),$(if $(filter /usr /usr/local,$(PREFIX:/=)),lib,share)/systemd/user)
INSTALLED += $(foreach name,opkiln opkilnd,packaging/completion/$(name).bash:share/bash-completion/completions/$(name))
INSTALLED += packaging/completion/opkiln.zsh:share/zsh/site-functions/_opkiln
INSTALLED += packaging/completion/opkiln.fish:share/fish/vendor_completions.d/opkiln.fish

# A library is these three lines.
INSTALLED += $(call installed_library,opkiln)
INSTALLED += $(call installed_headers,clients/c/include,include)
INSTALLED += $(call installed_files,packaging/opkiln.pc.in,@LIBDIR@/pkgconfig)

.PHONY: install uninstall deb test-deb
install: all
install uninstall: export DESTDIR := $(DESTDIR)
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export LIBDIR := $(LIBDIR)
install uninstall: export LDCONFIG := $(LDCONFIG)
install uninstall:
	@VERSION=$(VERSION) packaging/install $@ $(INSTALLED)

deb: all
	@scripts/deps --check deb
	@rm -rf $(BUILD)/deb $(BUILD)/*.deb
	@$(MAKE) --no-print-directory --silent install DESTDIR=$(abspath $(BUILD))/deb PREFIX=/usr LIBDIR=lib
	packaging/deb $(BUILD)/deb $(VERSION) $(BUILD)

test-deb: deb
	@scripts/deps --check tools python
	scripts/test $(BUILD) tests/packaging/debian_package.py $(PYTEST)
