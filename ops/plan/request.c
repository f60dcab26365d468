#include "ops/plan/request.h"

#include "ops/expr/token.h"

bool check_names(const char *const *names, size_t n_names, struct error *err)
{
    for (size_t i = 0; i < n_names; i++) {
        if (!names[i] || !token_is_name(names[i]))
            return fail(err, ERR_ARGUMENT, "'%.64s' cannot be a name in an expression",
                        names[i] ? names[i] : "");
        for (size_t other = 0; other < i; other++)
            if (strcmp(names[i], names[other]) == 0)
                return fail(err, ERR_ARGUMENT, "the name %s is given twice", names[i]);
    }
    return true;
}

NOT_INLINED bool lone_expression_init(struct lone_expression *lone, const char *text,
                                      const char *const *names, size_t n_names, struct error *err)
{
    if (n_names > MAX_INPUTS)
        return fail(err, ERR_LIMIT, "expression: it has %zu inputs, and the limit is %d", n_names,
                    MAX_INPUTS);
    if (!check_names(names, n_names, err) ||
        !expression_parse(&lone->expression, text, names, (int)n_names, err)) {
        error_prefix(err, "expression: ");
        return false;
    }
    lone->text = text;
    struct record *record = &lone->record;
    *record = (struct record){ .op_name = "expression",
                               .compute = &lone->expression,
                               .pattern = PATTERN_BROADCAST,
                               .dynamic_shape = true,
                               .dynamic_rank_support = true,
                               .is_dynamic_format = true,
                               .n_inputs = (int)n_names,
                               .output_name = "out",
                               .n_slots = (int)n_names,
                               .n_rows = -1 };
    for (size_t i = 0; i < n_names; i++) {
        record->input_names[i] = names[i];
        record->slots[i] = (int16_t)i;
    }
    return true;
}

bool request_init(struct request *request, const struct record *record, size_t n_inputs,
                  enum rules rules, struct error *err)
{
    request->record = record;
    if (n_inputs != (size_t)record->n_slots) {
        error_set(err, ERR_ARGUMENT, "%s takes %d input%s (", record->op_name, record->n_slots,
                  record->n_slots == 1 ? "" : "s");
        for (int i = 0; i < record->n_slots; i++)
            error_append_item(err, i, request_input_name(request, i));
        error_append(err, "), not %zu", n_inputs);
        return false;
    }
    request->catalog = NULL;
    request->is_dynamic = false;
    request->rules = rules;
    request->static_shape = false;
    request->n_threads = 0;
    request->has_out = request->only_counts = request->is_trial = false;
    request->out.dtype = DTYPE_NONE;
    request->out.format = FORMAT_ND;
    record_default_attrs(record, request->attrs);
    return true;
}

NOT_INLINED bool request_input_to_attr(struct request *request, int index,
                                       const struct input *input, struct error *err)
{
    if (input->kind != INPUT_SCALAR)
        return fail(err, ERR_ARGUMENT, "it becomes an attribute, so it must be a scalar");
    struct attr_value value = { .kind = VALUE_SCALAR, .scalar = input->scalar };
    return record_set_attr(request->record, request->attrs, request_input_name(request, index),
                           value, err);
}

NOT_INLINED bool request_set_attr(struct request *request, const char *name,
                                  struct attr_value value, struct error *err)
{
    const struct record *record = request->record;
    for (int i = 0; record_attr_is_input(record, i); i++)
        if (strcmp(record->attrs[i].name, name) == 0)
            return fail(err, ERR_ARGUMENT, "attribute %s is given as an input", name);
    return record_set_attr(record, request->attrs, name, value, err);
}

COLD bool request_fail(const struct request *request, const char *operand, struct error *err)
{
    if (operand)
        error_prefix(err, "%s: ", operand);
    error_prefix(err, "%s: ", request->record->op_name);
    return false;
}
