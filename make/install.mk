# make install and make uninstall, under $(DESTDIR)$(PREFIX). docs/install.md has the layout.

PREFIX ?= /usr/local
LIBDIR ?= lib
LDCONFIG ?= ldconfig

# What is installed, as SOURCE:PLACE with each place under the prefix. packaging/install tells a
# program, a link and a template by the source. @LIBDIR@ in a place stands for LIBDIR.
installed_files = $(foreach file,$(1),$(file):$(2)/$(notdir $(file:.in=)))
installed_headers = $(foreach file,$(shell cd $(1) && find * -name '*.h'),$(1)/$(file):$(2)/$(file))
installed_library = $(call installed_files,$(BUILD)/lib/lib$(1).so.$(SOVERSION) $(BUILD)/lib/lib$(1).so,@LIBDIR@)

INSTALLED += $(call installed_files,$(addprefix $(BUILD)/bin/,opkiln opkilnd opkiln-worker),bin)
INSTALLED += README.md:share/doc/opkiln/README.md $(call installed_files,$(wildcard docs/*.md),share/doc/opkiln/docs)

# A library is these three lines.
INSTALLED += $(call installed_library,opkiln)
INSTALLED += $(call installed_headers,clients/c/include,include)
INSTALLED += $(call installed_files,packaging/opkiln.pc.in,@LIBDIR@/pkgconfig)

.PHONY: install uninstall
install: all
install uninstall: export DESTDIR := $(DESTDIR)
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export LIBDIR := $(LIBDIR)
install uninstall: export LDCONFIG := $(LDCONFIG)
install uninstall:
	@VERSION=$(VERSION) packaging/install $@ $(INSTALLED)
