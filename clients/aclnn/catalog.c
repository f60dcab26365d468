#include "catalog.h"

#include "dtype.h"

/* Whether the record has a dtype row for inputs that are all of one dtype, masks aside. */
static bool is_listed(opkiln_client *client, const struct operator_entry *entry,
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
        bool is_mask = entry->parameters[i].role == ROLE_MASK;
        if (is_mask && request->inputs[i].as.tensor->dtype == OPKILN_UINT8)
            mask.dtype = OPKILN_UINT8;
        inputs[i] = opkiln_tensor_value(is_mask ? &mask : &values);
    }
    int64_t shape[OPKILN_MAX_RANK];
    return opkiln_infer(client, &probe, &result, shape) != OPKILN_INVALID_DTYPE;
}

/* The dtype that all of a request's tensors have, apart from masks. It is OPKILN_NO_DTYPE if they
 * differ, or if a scalar promotes them. */
static opkiln_dtype unpromoted_dtype(const struct operator_entry *entry,
                                     const opkiln_request *request)
{
    opkiln_dtype dtype = OPKILN_NO_DTYPE;
    opkiln_value_kind scalar = OPKILN_VALUE_BOOL; /* no operator has two scalars */
    for (size_t i = 0; i < request->n_inputs; i++) {
        const opkiln_value *input = &request->inputs[i];
        if (entry->parameters[i].role == ROLE_MASK)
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
bool catalog_lists_dtypes(opkiln_client *client, const struct operator_entry *entry,
                          const union argument *arguments, const opkiln_request *request,
                          bool is_admitted)
{
    /* is_listed() costs as much as planning, so it is not asked about a dtype that libopkiln has
     * already accepted. That covers the usual call. */
    unsigned listed = is_admitted ? 1U << unpromoted_dtype(entry, request) : 0;
    for (int i = 0; entry->parameters[i].role; i++) {
        enum role role = entry->parameters[i].role;
        if (role == ROLE_MASK || role == ROLE_FLAG || role == ROLE_HINT)
            continue;
        opkiln_dtype dtype =
            role == ROLE_SCALAR ? arguments[i].scalar->dtype : arguments[i].tensor->dtype;
        if (listed >> dtype & 1 || (role == ROLE_OUT && dtype == OPKILN_BOOL) ||
            (role == ROLE_SCALAR && (dtype == OPKILN_FLOAT64 || dtype == OPKILN_INT64)))
            continue;
        if (!is_listed(client, entry, request, dtype))
            return fail_in(entry->first_phase, false,
                           "%s is %s, which the catalogue %s refuses: %s",
                           entry->parameters[i].name, opkiln_dtype_name(dtype), request->catalog,
                           opkiln_last_error());
        listed |= 1U << dtype;
    }
    return true;
}
