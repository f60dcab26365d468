#include "ops/record/parse.h"

#include "ops/plan/plan.h"
#include "json/read.h"

#include <string.h>

struct parsed_record {
    struct record record;
    struct expression *compute;
    cJSON *json; /* which the record's strings point into */
    char definition[];
};

/* Reads the inputs, or after them the output. */
static bool read_operands(const cJSON *json, const char *key, struct record *record,
                          struct error *err)
{
    bool is_output = record->n_inputs > 0;
    const char *usual_reshape_type = NULL;
    const cJSON *operands = NULL, *operand;
    if (!json_get_array(json, key, REQUIRED, &operands, err) ||
        !json_get_string(json, "reshape_type", OPTIONAL, &usual_reshape_type, err))
        return false;
    int n = cJSON_GetArraySize(operands), most = is_output ? 1 : MAX_INPUTS, i = record->n_inputs;
    if (n < 1 || n > most)
        return fail(err, ERR_LIMIT, "it has %d %s, and a kernel has from 1 to %d", n, key, most);

    cJSON_ArrayForEach (operand, operands) {
        const char *reshape_type = "", *value_depend = "";
        if (!json_get_string(operand, "name", REQUIRED,
                             is_output ? &record->output_name : &record->input_names[i], err) ||
            !json_get_string(operand, "reshape_type", OPTIONAL, &reshape_type, err) ||
            !json_get_string(operand, "value_depend", OPTIONAL, &value_depend, err))
            return false;
        record->reshape_types[i] = *reshape_type ? reshape_type : usual_reshape_type;
        if (!is_output && *value_depend && strcasecmp(value_depend, "ignored") != 0)
            record->constant_inputs |= 1U << i;
        i++;
    }
    if (!is_output)
        record->n_inputs = n;
    return true;
}

static bool read_attr(const cJSON *json, struct record_attr *attr, struct error *err)
{
    const char *type = "", *param_type = "", *allowed = "all", *fallback = "";
    if (!json_get_string(json, "name", REQUIRED, &attr->name, err) ||
        !json_get_string(json, "type", REQUIRED, &type, err) ||
        !json_get_string(json, "param_type", OPTIONAL, &param_type, err) ||
        !json_get_string(json, "value", OPTIONAL, &allowed, err) ||
        !json_get_string(json, "default_value", OPTIONAL, &fallback, err))
        return false;

    attr->type = attr_type_find(type);
    attr->is_required = strcmp(param_type, "required") == 0;
    attr->allowed = !*allowed || strcmp(allowed, "all") == 0 ? NULL : allowed;
    if (!*fallback || strcmp(fallback, "None") == 0)
        return true;
    attr->fallback = (struct attr_value){ .kind = VALUE_TEXT, .text = fallback };
    return attr_convert(attr, &attr->fallback, err);
}

static bool read_attrs(const cJSON *json, struct record *record, struct error *err)
{
    const cJSON *attrs = NULL, *attr;
    if (!json_get_array(json, "attr", OPTIONAL, &attrs, err))
        return false;
    cJSON_ArrayForEach (attr, attrs) {
        if (record->n_attrs == MAX_ATTRS)
            return fail(err, ERR_LIMIT, "it has more than %d attributes", MAX_ATTRS);
        if (!read_attr(attr, &record->attrs[record->n_attrs++], err))
            return false;
    }
    return true;
}

static bool read_row(const cJSON *cells, const struct record *record, struct dtype_row *row,
                     bool *names_a_dtype, struct error *err)
{
    if (cJSON_GetArraySize(cells) != record->n_inputs + 1)
        return fail(err, ERR_ARGUMENT, "it has %d cells for %d operands", cJSON_GetArraySize(cells),
                    record->n_inputs + 1);
    const cJSON *cell;
    int i = 0;
    cJSON_ArrayForEach (cell, cells) {
        const char *name = cJSON_GetStringValue(cJSON_GetArrayItem(cell, 0));
        const char *spelling = cJSON_GetStringValue(cJSON_GetArrayItem(cell, 1));
        if (!name || !spelling)
            return fail(err, ERR_ARGUMENT, "a cell is not [dtype, format]");
        int dtype = dtype_find(name), format = format_find(spelling);
        *(i < record->n_inputs ? &row->inputs[i] : &row->output) = dtype ? dtype : N_DTYPES;
        row->formats[i++] = format < 0 ? N_FORMATS : format;
        *names_a_dtype |= *name != '\0';
    }
    return true;
}

static bool read_rows(const cJSON *json, struct record *record, struct error *err)
{
    const cJSON *rows = NULL, *cells;
    if (!json_get_array(json, "dtype_format", REQUIRED, &rows, err))
        return false;
    record->rows = calloc((size_t)cJSON_GetArraySize(rows) + 1, sizeof *record->rows);
    if (!record->rows)
        return fail_memory(err);
    cJSON_ArrayForEach (cells, rows) {
        bool names_a_dtype = false;
        if (!read_row(cells, record, &record->rows[record->n_rows], &names_a_dtype, err)) {
            error_prefix(err, "row %d of dtype_format: ", record->n_rows);
            return false;
        }
        record->n_rows +=
            names_a_dtype || !record->is_dynamic_format; /* else it only holds a place */
    }
    return true;
}

/* A call's inputs first lose those that become attributes, and are then put in the kernel's order.
 */
static bool read_slots(const cJSON *json, struct record *record, struct error *err)
{
    int64_t to_attr[MAX_ATTRS], order[MAX_INPUTS];
    int n_to_attr = 0, n_ordered = 0;
    if (!json_get_ints(json, "input_to_attr_index", OPTIONAL, record->n_attrs, to_attr, &n_to_attr,
                       err) ||
        !json_get_ints(json, "real_input_index", OPTIONAL, MAX_INPUTS, order, &n_ordered, err))
        return false;
    record->n_slots = record->n_inputs + n_to_attr;
    for (int k = 0; k < n_to_attr; k++) {
        if (to_attr[k] < 0 || to_attr[k] >= record->n_slots || record->slots[to_attr[k]])
            return fail(err, ERR_ARGUMENT,
                        "input_to_attr_index must name different inputs, from 0 to %d",
                        record->n_slots - 1);
        record->slots[to_attr[k]] = (int16_t)~k;
    }
    for (int slot = 0, remaining = 0; slot < record->n_slots; slot++) {
        if (record->slots[slot] < 0)
            continue;
        int input = n_ordered ? 0 : remaining;
        while (input < n_ordered && order[input] != remaining)
            input++;
        if (n_ordered && (input == n_ordered || n_ordered != record->n_inputs))
            return fail(err, ERR_ARGUMENT,
                        "real_input_index must list each input from 0 to %d once",
                        record->n_inputs - 1);
        record->slots[slot] = (int16_t)input;
        remaining++;
    }
    return true;
}

static bool read_flags(const cJSON *json, struct record *record, struct error *err)
{
    const struct {
        const char *key;
        bool *value;
    } flags[] = {
        { "promotes", &record->promotes },
        { "dynamic_shape", &record->dynamic_shape },
        { "dynamic_compile_static", &record->dynamic_compile_static },
        { "dynamic_rank_support", &record->dynamic_rank_support },
        { "is_dynamic_format", &record->is_dynamic_format },
        { "need_check_supported", &record->need_check_supported },
    };
    const char *pattern = "";
    for (int i = 0; i < COUNT_OF(flags); i++)
        if (!json_get_bool(json, flags[i].key, OPTIONAL, flags[i].value, err))
            return false;
    if (!json_get_string(json, "op_pattern", OPTIONAL, &pattern, err))
        return false;
    record->pattern = pattern_find(pattern);
    record->promotes &= !tree_get(json, "compute");
    return true;
}

static bool read_compute(struct parsed_record *parsed, const char *text, struct error *err)
{
    struct record *record = &parsed->record;
    const char *names[MAX_INPUTS + MAX_ATTRS];
    int n_names = 0;
    for (int i = 0; i < record->n_inputs; i++)
        names[n_names++] = record->input_names[i];
    for (int i = 0; i < record->n_attrs; i++)
        names[n_names++] = record->attrs[i].name;

    record->compute = parsed->compute = malloc(sizeof *parsed->compute);
    if (!parsed->compute)
        return fail_memory(err);
    return check_names(names, (size_t)n_names, err) &&
           expression_parse(parsed->compute, text, names, n_names, err) &&
           plan_check_record(record, err);
}

/* Vendors name their kernels as they like, so the operator's own name is tried too. */
static const struct op *find_op(const struct record *record, const char *kernel_name)
{
    const struct op *op = op_find(kernel_name);
    if (!op)
        op = op_find(record->op_name);
    return op && strlen(op->inputs) == (size_t)record->n_inputs ? op : NULL;
}

static bool read_record(struct parsed_record *parsed, struct error *err)
{
    const cJSON *json = parsed->json;
    struct record *record = &parsed->record;
    const char *kernel_name = "", *compute = NULL;
    if (!json_get_string(json, "op_name", REQUIRED, &record->op_name, err))
        return false;
    if (!json_get_string(json, "kernel_name", OPTIONAL, &kernel_name, err) ||
        !json_get_string(json, "compute", OPTIONAL, &compute, err) ||
        !read_flags(json, record, err) || !read_operands(json, "inputs", record, err) ||
        !read_operands(json, "outputs", record, err) || !read_attrs(json, record, err) ||
        !read_slots(json, record, err) || !read_rows(json, record, err) ||
        (compute && !read_compute(parsed, compute, err))) {
        error_prefix(err, "the record of %s: ", record->op_name);
        return false;
    }
    record->op = compute ? NULL : find_op(record, kernel_name);
    return true;
}

struct record *record_parse(const char *definition, struct error *err)
{
    size_t size = strlen(definition) + 1;
    struct parsed_record *parsed = calloc(1, sizeof *parsed + size);
    if (!parsed) {
        (void)fail_memory(err);
        return NULL;
    }
    memcpy(parsed->definition, definition, size);
    parsed->json = json_parse_object(definition, err);
    if (!parsed->json || !read_record(parsed, err)) {
        record_free(&parsed->record);
        return NULL;
    }
    /* Nine tenths of the tree, and no longer needed. */
    cJSON_DeleteItemFromObjectCaseSensitive(parsed->json, "dtype_format");
    return &parsed->record;
}

void record_free(struct record *record)
{
    if (!record)
        return;
    struct parsed_record *parsed = CONTAINER_OF(record, struct parsed_record, record);
    free(record->rows);
    free(parsed->compute);
    cJSON_Delete(parsed->json);
    free(parsed);
}

const char *record_definition(const struct record *record)
{
    return CONTAINER_OF(record, const struct parsed_record, record)->definition;
}

bool record_check_definition(const char *definition, bool *is_runnable, struct error *err)
{
    struct record *record = record_parse(definition, err);
    if (!record)
        return false;
    *is_runnable = record_is_runnable(record);
    record_free(record);
    return true;
}
