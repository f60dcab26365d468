# libopkiln_aclnn (docs/aclnn.md): the library, its programs, and what is installed of it.

ACLNN_INCLUDES := -Iclients/aclnn/include
ACLNN_LIBRARY := $(BUILD)/lib/libopkiln_aclnn.so
ACLNN_CATALOGS := $(wildcard clients/aclnn/catalogs/*.json)
ACLNN_EXAMPLE := $(BUILD)/examples/aclnn_operators
ACLNN_TESTS := $(patsubst tests/clients/aclnn/%.c,$(BUILD)/tests/aclnn_%,$(wildcard tests/clients/aclnn/*.c))
PUBLIC_INCLUDES += $(ACLNN_INCLUDES)
PRODUCT += $(ACLNN_LIBRARY)

all: $(ACLNN_LIBRARY) $(BUILD)/lib/pkgconfig/opkiln-aclnn.pc $(ACLNN_EXAMPLE)
test-programs: $(ACLNN_TESTS)

# The version script alone says what is exported, so that the headers need no macro for it.
$(BUILD)/obj/clients/aclnn/%.o: INCLUDES = $(PUBLIC_INCLUDES)
$(BUILD)/obj/clients/aclnn/%.o: ALL_CFLAGS += -fvisibility=default
# It embeds these files, which link-time optimisation would lose track of.
$(BUILD)/obj/clients/aclnn/product_lines.o: $(ACLNN_CATALOGS)
$(BUILD)/obj/clients/aclnn/product_lines.o: MODE += -fno-lto

# nodelete: memory and executors must outlive a dlclose().
$(ACLNN_LIBRARY).$(SOVERSION): $(call objects,clients/aclnn) clients/aclnn/libopkiln_aclnn.map $(BUILD)/lib/libopkiln.so
	$(LINK) -shared -Wl,-soname,$(@F),-z,nodelete,--version-script=$(filter %.map,$^) \
	    -L$(BUILD)/lib -lopkiln -Wl,-rpath,'$$ORIGIN'

# For building against the checkout. Nothing else would tell a program where the library is.
$(BUILD)/lib/pkgconfig/opkiln-aclnn.pc: clients/aclnn/opkiln-aclnn.pc.in base/version.h
	@mkdir -p $(@D)
	sed -e 's|@PC_PREFIX@|$${pcfiledir}/../..|; s|@LIBDIR@|lib|; s|@VERSION@|$(VERSION)|' \
	    -e "s|include/opkiln-aclnn|$$(realpath --relative-to=$(BUILD) clients/aclnn/include)|" \
	    -e '/^Libs:/s|$$| -Wl,-rpath,$${libdir}|' $< >$@

$(ACLNN_EXAMPLE): $(BUILD)/obj/examples/aclnn/operators.o $(ACLNN_LIBRARY)
	$(LINK) -lopkiln_aclnn $(LIBOPKILN)

$(ACLNN_TESTS): $(BUILD)/tests/aclnn_%: $(BUILD)/obj/tests/clients/aclnn/%.o $(call objects,tests/support) $(ACLNN_LIBRARY)
	$(LINK) -lopkiln_aclnn $(LIBOPKILN) -lm

$(BUILD)/bench/aclnn: $(ACLNN_LIBRARY)
$(BUILD)/bench/aclnn: private LIBOPKILN += -lopkiln_aclnn

# The headers have a folder of their own, since libacl has an acl/ too.
INSTALLED += $(call installed_library,opkiln_aclnn)
INSTALLED += $(call installed_headers,clients/aclnn/include,include/opkiln-aclnn)
INSTALLED += $(call installed_files,clients/aclnn/opkiln-aclnn.pc.in,@LIBDIR@/pkgconfig)
INSTALLED += $(call installed_files,$(ACLNN_CATALOGS),share/opkiln/catalogs)
