#include "ops/plan/trial.h"

#include "ops/plan/pipeline.h"

/* Plans a record of one dtype row, with a tensor for each input and a value for each attribute that
 * has none. */
static bool try_rules(const struct record *record, enum rules rules, struct error *err)
{
    struct request request;
    if (!request_of_record(&request, record, (size_t)record->n_slots, rules, err))
        return false;
    request.is_trial = true;
    for (int i = 0; i < record->n_inputs; i++) {
        request.inputs[i].kind = INPUT_TENSOR;
        view_init(&request.inputs[i].view, record->cells[i].dtype, 1, &(int64_t){ 1 }, NULL, err);
    }
    for (int i = 0; i < record->n_attrs; i++) {
        if (request.attrs[i].kind != VALUE_UNSET)
            continue;
        enum attr_type type = record->attrs[i].type;
        request.attrs[i].kind = type == ATTR_STRING ? VALUE_TEXT : VALUE_SCALAR;
        request.attrs[i].scalar = type == ATTR_FLOAT ? scalar_real(1)
                                  : type == ATTR_INT ? scalar_integer(1)
                                                     : scalar_bool(true);
    }
    AUTO(pipeline_fini) struct pipeline pipeline;
    return pipeline_try(&pipeline, &request, err);
}

/* The rules can differ on a result's dtype, and a record need suit only one framework. */
static bool try_dtype_row(const struct record *record, int number, struct error *err)
{
    struct record alone = *record;
    alone.cells += number * record_n_operands(record);
    alone.n_dtype_rows = 1;
    for (int i = 0; i < record_n_operands(record); i++)
        if (alone.cells[i].dtype == N_DTYPES)
            return fail(err, ERR_DTYPE, "a dtype is not one of the 13 that kernels have");
    bool formats_count = record->pattern == PATTERN_NONE && !record->is_dynamic_format;
    for (int i = 0; formats_count && i < record_n_operands(record); i++)
        if (!format_is_runnable(alone.cells[i].format))
            return fail(err, ERR_DTYPE, "no kernel runs on %s", format_name(alone.cells[i].format));
    struct error unused;
    return try_rules(&alone, RULES_NUMPY, err) || try_rules(&alone, RULES_TORCH, &unused);
}

static bool try_compute(const struct record *record, struct error *err)
{
    if (!record->offers_dtypes)
        return fail(err, ERR_DTYPE, "dtype_format has no rows");
    for (int i = 0; i < record->n_dtype_rows; i++) {
        if (!record_is_placeholder(record, i) && !try_dtype_row(record, i, err)) {
            error_prefix(err, "with row %d of dtype_format: ", i);
            return false;
        }
    }
    return true;
}

struct record *record_load(const char *definition, struct error *err)
{
    struct record *record = record_parse(definition, err);
    if (!record || (record_link(record, err) && (!record->compute || try_compute(record, err))))
        return record;
    error_prefix(err, "the record of %s: ", record->op_name);
    record_free(record);
    return NULL;
}

bool record_check_definition(const char *definition, bool *is_runnable, struct error *err)
{
    struct record *record = record_load(definition, err);
    if (!record)
        return false;
    *is_runnable = record->program != NULL;
    record_free(record);
    return true;
}
