#include "proto/record_json.h"

#include "ops/plan.h"
#include "proto/json_read.h"

#include <string.h>

struct parsed_record {
    struct record record;
    struct expression *compute;
    cJSON *json; /* which the record's strings point into */
    char definition[];
};

static bool read_names(const cJSON *json, const char *key, int capacity, const char **names, int *n,
                       struct error *err)
{
    const cJSON *operands = NULL, *operand;
    if (!json_get_array(json, key, REQUIRED, &operands, err))
        return false;
    cJSON_ArrayForEach (operand, operands) {
        if (*n == capacity)
            return fail(err, ERR_LIMIT, "it has more than %d %s", capacity, key);
        if (!json_get_string(operand, "name", REQUIRED, &names[(*n)++], err))
            return false;
    }
    return *n > 0 || fail(err, ERR_ARGUMENT, "it has no %s", key);
}

static bool read_attr(const cJSON *json, struct record_attr *attr, struct error *err)
{
    static const char *const types[] = {
        [ATTR_BOOL] = "bool", [ATTR_INT] = "int", [ATTR_FLOAT] = "float", [ATTR_STRING] = "str"
    };
    const char *type = "", *param_type = "", *allowed = "all", *fallback = "";
    if (!json_get_string(json, "name", REQUIRED, &attr->name, err) ||
        !json_get_string(json, "type", REQUIRED, &type, err) ||
        !json_get_string(json, "param_type", OPTIONAL, &param_type, err) ||
        !json_get_string(json, "value", OPTIONAL, &allowed, err) ||
        !json_get_string(json, "default_value", OPTIONAL, &fallback, err))
        return false;

    attr->type = ATTR_STRING; /* lists and the rest stay text */
    for (int i = 0; i < COUNT_OF(types); i++)
        if (strcmp(type, types[i]) == 0)
            attr->type = i;
    attr->is_required = strcmp(param_type, "required") == 0;
    attr->allowed = strcmp(allowed, "all") == 0 ? NULL : allowed;
    if (!*fallback)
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

static bool read_rows(const cJSON *json, struct record *record, struct error *err)
{
    const cJSON *rows = NULL, *cells, *cell;
    if (!json_get_array(json, "dtype_format", REQUIRED, &rows, err))
        return false;
    record->rows = calloc((size_t)cJSON_GetArraySize(rows) + 1, sizeof *record->rows);
    if (!record->rows)
        return fail_memory(err);

    cJSON_ArrayForEach (cells, rows) {
        struct dtype_row *row = &record->rows[record->n_rows++];
        if (cJSON_GetArraySize(cells) != record->n_inputs + 1)
            return fail(err, ERR_ARGUMENT, "row %d of dtype_format has %d cells for %d operands",
                        record->n_rows, cJSON_GetArraySize(cells), record->n_inputs + 1);
        int i = 0;
        cJSON_ArrayForEach (cell, cells) {
            const char *name = cJSON_GetStringValue(cell->child);
            if (!name)
                return fail(err, ERR_ARGUMENT,
                            "row %d of dtype_format has a cell that is not [dtype, format]",
                            record->n_rows);
            *(i < record->n_inputs ? &row->inputs[i] : &row->output) = dtype_find(name);
            i++;
        }
    }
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
    int n_outputs = 0;
    if (!json_get_string(json, "op_name", REQUIRED, &record->op_name, err))
        return false;
    if (!json_get_string(json, "kernel_name", OPTIONAL, &kernel_name, err) ||
        !json_get_string(json, "compute", OPTIONAL, &compute, err) ||
        !json_get_bool(json, "dynamic_shape", OPTIONAL, &record->dynamic_shape, err) ||
        !read_names(json, "inputs", MAX_INPUTS, record->input_names, &record->n_inputs, err) ||
        !read_names(json, "outputs", 1, &record->output_name, &n_outputs, err) ||
        !read_attrs(json, record, err) || !read_rows(json, record, err) ||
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
