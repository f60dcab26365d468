#include "ops/request.h"

bool request_init(struct request *request, const struct record *record, size_t n_inputs,
                  enum rules rules, struct error *err)
{
    if (n_inputs != (size_t)record->n_inputs) {
        error_set(err, ERR_ARGUMENT, "%s takes %d input%s (", record->op_name, record->n_inputs,
                  record->n_inputs == 1 ? "" : "s");
        for (int i = 0; i < record->n_inputs; i++)
            error_append_item(err, i, record->input_names[i]);
        error_append(err, "), not %zu", n_inputs);
        return false;
    }
    request->record = record;
    request->rules = rules;
    request->static_shape = false;
    request->has_out = false;
    request->out.dtype = DTYPE_NONE;
    record_default_attrs(record, request->attrs);
    return true;
}

bool request_fail(const struct request *request, const char *operand, struct error *err)
{
    if (operand)
        error_prefix(err, "%s: ", operand);
    error_prefix(err, "%s: ", request->record->op_name);
    return false;
}
