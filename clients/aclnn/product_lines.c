#include "product_lines.h"

#include <string.h>

/* The files are embedded in the library, so that it finds them wherever it is installed. */
#define PRODUCT_LINES(X)                                                                           \
    X(atlas_a2, "atlas-a2")                                                                        \
    X(atlas_a3, "atlas-a3")                                                                        \
    X(atlas_training, "atlas-training")                                                            \
    X(atlas_inference, "atlas-inference")                                                          \
    X(atlas_200i_500_a2, "atlas-200i-500-a2")

#define EMBED(symbol, name)                                                                        \
    extern const char(symbol)[] __attribute__((visibility("hidden")));                             \
    __asm__(".pushsection .rodata\n" #symbol ":\n"                                                 \
            ".incbin \"clients/aclnn/catalogs/" name ".json\"\n.byte 0\n.popsection");
#define ENTRY(symbol, name) { name, symbol },
#define LISTED(symbol, name) " " name

PRODUCT_LINES(EMBED)

static const struct {
    const char *name;
    const char *records;
} product_lines[] = { PRODUCT_LINES(ENTRY) };

aclError product_line_find(const char *function, opkiln_client *client, const char *name)
{
    opkiln_filter filter = OPKILN_FILTER;
    filter.catalog = name;
    filter.flags = OPKILN_BRIEF;
    filter.name = "IsIn"; /* any name will do: it only keeps the listing short */
    opkiln_status status = opkiln_ops_list(client, &filter, NULL, NULL);
    if (status == OPKILN_INVALID_ARGUMENT) {
        int i = 0;
        while (i < COUNT_OF(product_lines) && strcmp(product_lines[i].name, name) != 0)
            i++;
        if (i == COUNT_OF(product_lines))
            return fail_in(function, ACL_ERROR_INVALID_PARAM,
                           "OPKILN_ACLNN_CATALOG: %s; the product lines are" PRODUCT_LINES(LISTED),
                           opkiln_last_error());
        opkiln_file file = { name, product_lines[i].records, strlen(product_lines[i].records) };
        status = opkiln_ops_import(client, name, &file, 1, 0, NULL, NULL);
    }
    return status ? fail_as_opkiln(function, status, ACL_ERROR_INVALID_PARAM) : ACL_SUCCESS;
}
