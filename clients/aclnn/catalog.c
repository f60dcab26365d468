#include "catalog.h"

#include "dtype.h"

#include <string.h>

/* The library carries the files, so that it finds them wherever it is installed. */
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
#define ROW(symbol, name) { name, symbol },
#define LISTED(symbol, name) " " name

PRODUCT_LINES(EMBED)

static const struct {
    const char *name;
    const char *records;
} product_lines[] = { PRODUCT_LINES(ROW) };

aclError catalog_find(const char *function, opkiln_client *client, const char *name)
{
    opkiln_filter filter = OPKILN_FILTER;
    filter.catalog = name;
    filter.flags = OPKILN_BRIEF;
    filter.name = "IsIn"; /* any will do: it keeps the listing short */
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

/* Whether the record has a row for inputs that are all of one dtype, masks aside. */
static bool is_listed(opkiln_client *client, const struct operator_row *row,
                      const opkiln_request *request, opkiln_dtype dtype)
{
    static const int64_t one = 1;
    opkiln_tensor values = OPKILN_TENSOR(dtype, NULL, 1, &one);
    opkiln_tensor mask = OPKILN_TENSOR(OPKILN_BOOL, NULL, 1, &one);
    opkiln_tensor result = OPKILN_TENSOR(OPKILN_NO_DTYPE, NULL, 0, NULL);
    opkiln_value inputs[MAX_INPUTS];
    opkiln_request probe = *request;
    probe.inputs = inputs;
    for (size_t i = 0; i < probe.n_inputs; i++) {
        bool is_mask = row->parameters[i].role == ROLE_MASK;
        if (is_mask && request->inputs[i].as.tensor->dtype == OPKILN_UINT8)
            mask.dtype = OPKILN_UINT8;
        inputs[i] = opkiln_tensor_value(is_mask ? &mask : &values);
    }
    int64_t shape[OPKILN_MAX_RANK];
    return opkiln_infer(client, &probe, &result, shape) != OPKILN_INVALID_DTYPE;
}

/* The one dtype of a request's tensors, masks aside, if no scalar promotes it. Else none. */
static opkiln_dtype unpromoted_dtype(const struct operator_row *row, const opkiln_request *request)
{
    opkiln_dtype dtype = OPKILN_NO_DTYPE;
    opkiln_value_kind scalar = OPKILN_VALUE_BOOL; /* no operator has two */
    for (size_t i = 0; i < request->n_inputs; i++) {
        const opkiln_value *input = &request->inputs[i];
        if (row->parameters[i].role == ROLE_MASK)
            continue;
        if (input->kind != OPKILN_VALUE_TENSOR)
            scalar = input->kind;
        else if (dtype && dtype != input->as.tensor->dtype)
            return OPKILN_NO_DTYPE;
        else
            dtype = input->as.tensor->dtype;
    }
    bool promotes = scalar == OPKILN_VALUE_FLOAT
                        ? !dtype_is_float(dtype)
                        : scalar != OPKILN_VALUE_BOOL && dtype == OPKILN_BOOL;
    return promotes ? OPKILN_NO_DTYPE : dtype;
}

/* Frameworks pass every Python number as float64 or int64, so those scalars are always taken. */
bool catalog_lists_dtypes(opkiln_client *client, const struct operator_row *row,
                          const union argument *arguments, const opkiln_request *request,
                          bool is_admitted)
{
    /* A probe costs as much as a plan, and the usual call needs none. */
    unsigned listed = is_admitted ? 1U << unpromoted_dtype(row, request) : 0;
    for (int i = 0; row->parameters[i].role; i++) {
        enum role role = row->parameters[i].role;
        if (role == ROLE_MASK || role == ROLE_FLAG || role == ROLE_HINT)
            continue;
        opkiln_dtype dtype =
            role == ROLE_SCALAR ? arguments[i].scalar->dtype : arguments[i].tensor->dtype;
        if (listed >> dtype & 1 || (role == ROLE_OUT && dtype == OPKILN_BOOL) ||
            (role == ROLE_SCALAR && (dtype == OPKILN_FLOAT64 || dtype == OPKILN_INT64)))
            continue;
        if (!is_listed(client, row, request, dtype))
            return fail_in(row->first_phase, false, "%s is %s, which the catalogue %s refuses: %s",
                           row->parameters[i].name, opkiln_dtype_name(dtype), request->catalog,
                           opkiln_last_error());
        listed |= 1U << dtype;
    }
    return true;
}
