#include "ops/record/record.h"

#include <stdio.h>
#include <string.h>

enum attr_type attr_type_find(const char *name)
{
    static const char *const names[] = {
        [ATTR_BOOL] = "bool", [ATTR_INT] = "int", [ATTR_FLOAT] = "float"
    };
    enum attr_type type = ATTR_BOOL;
    while (type < ATTR_STRING && strcmp(name, names[type]) != 0)
        type++;
    return type;
}

bool op_name_matches(const char *op_name, const char *spelling)
{
    if (strcmp(op_name, spelling) == 0)
        return true;
    for (const char *letter = op_name; *letter; letter++) {
        bool is_capital = *letter >= 'A' && *letter <= 'Z';
        if (is_capital && letter != op_name && *spelling == '_')
            spelling++;
        if (*spelling++ != (is_capital ? *letter - 'A' + 'a' : *letter))
            return false;
    }
    return *spelling == '\0';
}

static uint8_t row_cell(const struct record *record, const struct dtype_row *row, int cell)
{
    return cell < record->n_inputs ? row->inputs[cell] : row->output;
}

static const char *cell_name(const struct record *record, int cell)
{
    return cell < record->n_inputs ? record->input_names[cell] : record->output_name;
}

static bool agree_before(const struct dtype_row *row, const struct dtype_row *wanted, int cell)
{
    for (int i = 0; i < cell; i++)
        if (wanted->inputs[i] && wanted->inputs[i] != row->inputs[i])
            return false;
    return true;
}

/* The dtypes, one bit each, that a cell has in the rows that agree with `wanted` before it. */
static unsigned dtypes_offered(const struct record *record, const struct dtype_row *wanted,
                               int cell)
{
    unsigned offered = 0;
    for (int i = 0; i < record->n_rows; i++)
        if (agree_before(&record->rows[i], wanted, cell))
            offered |= 1U << row_cell(record, &record->rows[i], cell);
    return offered;
}

/* Names the first operand that no row can follow, and what it could have been. */
static COLD int explain_refusal(const struct record *record, const struct dtype_row *wanted,
                                struct error *err)
{
    int cell = 0;
    while (
        cell < record->n_inputs &&
        (!wanted->inputs[cell] || dtypes_offered(record, wanted, cell) >> wanted->inputs[cell] & 1))
        cell++;

    error_set(err, ERR_DTYPE, "%s cannot be %s; ", cell_name(record, cell),
              dtypes[row_cell(record, wanted, cell)].name);
    int n_listed = 0;
    for (int i = 0; i < cell; i++)
        if (wanted->inputs[i])
            error_append(err, "%s %s %s", n_listed++ ? " and" : "with", cell_name(record, i),
                         dtypes[wanted->inputs[i]].name);
    error_append(err, "%sit takes ", n_listed ? ", " : "");
    unsigned offered = dtypes_offered(record, wanted, cell);
    n_listed = 0;
    for (int dtype = DTYPE_BOOL; dtype < N_DTYPES; dtype++)
        if (offered >> dtype & 1)
            error_append_item(err, n_listed++, dtypes[dtype].name);
    if (n_listed == 0)
        error_append(err, "no dtype");
    return -1;
}

bool row_has_dtypes(const struct record *record, const struct dtype_row *row,
                    const struct dtype_row *wanted)
{
    return agree_before(row, wanted, record->n_inputs) &&
           (!wanted->output || wanted->output == row->output);
}

int record_admit(const struct record *record, const struct dtype_row *wanted, struct error *err)
{
    /* Built-in tables have a row for each dtype, in order, so look there first. */
    int first = wanted->inputs[0];
    if (record->promotes && first && first <= record->n_rows &&
        row_has_dtypes(record, &record->rows[first - 1], wanted))
        return first - 1;
    for (int i = 0; i < record->n_rows; i++)
        if ((record->rows[i].inputs[0] == first || !first) &&
            row_has_dtypes(record, &record->rows[i], wanted))
            return i;
    return explain_refusal(record, wanted, err);
}

static bool is_same_number(const char *item, size_t length, const char *value)
{
    char text[64];
    struct scalar a, b;
    struct error not_a_number;
    snprintf(text, sizeof text, "%.*s", (int)length, item);
    if (length >= sizeof text || !scalar_parse(text, &a, &not_a_number) ||
        !scalar_parse(value, &b, &not_a_number))
        return false;
    return a.kind != KIND_FLOAT && b.kind != KIND_FLOAT
               ? a.integer == b.integer
               : scalar_as_double(&a) == scalar_as_double(&b);
}

/* Items are first compared as text, which is quick and all that a name needs. */
bool attr_is_allowed(const char *allowed, const char *value)
{
    for (int as_numbers = 0; as_numbers < 2; as_numbers++) {
        for (const char *item = allowed; *item; item += strcspn(item, ",")) {
            item += strspn(item, ", ");
            size_t length = strcspn(item, ",");
            while (length && item[length - 1] == ' ')
                length--;
            if (as_numbers ? is_same_number(item, length, value)
                           : strncmp(item, value, length) == 0 && !value[length] && length)
                return true;
        }
    }
    return strcmp(allowed, value) == 0;
}

static bool convert_scalar(enum attr_type type, struct scalar *scalar)
{
    if (type == ATTR_BOOL && scalar->kind == KIND_INTEGER && scalar->integer >> 1 == 0)
        scalar->kind = KIND_BOOL;
    if (type == ATTR_FLOAT && scalar->kind == KIND_INTEGER)
        *scalar = scalar_real((double)scalar->integer);
    return (type == ATTR_BOOL && scalar->kind == KIND_BOOL) ||
           (type == ATTR_INT && scalar->kind == KIND_INTEGER) ||
           (type == ATTR_FLOAT && scalar->kind == KIND_FLOAT);
}

bool attr_convert(const struct record_attr *attr, struct attr_value *value, struct error *err)
{
    static const char *const expected[] = {
        [ATTR_BOOL] = "true or false",
        [ATTR_INT] = "an integer",
        [ATTR_FLOAT] = "a number",
        [ATTR_STRING] = "a string",
    };
    struct attr_value given = *value;
    bool is_text = given.kind == VALUE_TEXT;
    bool fits = is_text;
    if (attr->type != ATTR_STRING) {
        value->kind = VALUE_SCALAR;
        fits = (!is_text || scalar_parse(given.text, &value->scalar, err)) &&
               convert_scalar(attr->type, &value->scalar);
    }
    if (!fits)
        return fail(err, ERR_ARGUMENT, "attribute %s must be %s, not '%.64s'", attr->name,
                    expected[attr->type], is_text ? given.text : scalar_text(given.scalar).chars);

    if (attr->allowed && !attr_is_allowed(attr->allowed, value->kind == VALUE_TEXT
                                                             ? value->text
                                                             : scalar_text(value->scalar).chars))
        return fail(err, ERR_ARGUMENT, "attribute %s must be one of %s, not '%.64s'", attr->name,
                    attr->allowed, is_text ? given.text : scalar_text(given.scalar).chars);
    return true;
}

void record_default_attrs(const struct record *record, struct attr_value *attrs)
{
    for (int i = 0; i < record->n_attrs; i++)
        attrs[i] = record->attrs[i].fallback;
}

static int attr_index(const struct record *record, const char *name)
{
    for (int i = 0; i < record->n_attrs; i++)
        if (strcmp(record->attrs[i].name, name) == 0)
            return i;
    return -1;
}

NOT_INLINED bool record_set_attr(const struct record *record, struct attr_value *attrs,
                                 const char *name, struct attr_value value, struct error *err)
{
    int index = attr_index(record, name);
    if (index < 0) {
        error_set(err, ERR_ARGUMENT, "there is no attribute '%.64s'; it has %s", name,
                  record->n_attrs ? "" : "none");
        for (int i = 0; i < record->n_attrs; i++)
            error_append_item(err, i, record->attrs[i].name);
        return false;
    }
    if (!attr_convert(&record->attrs[index], &value, err))
        return false;
    attrs[index] = value;
    return true;
}

bool record_check_attrs(const struct record *record, const struct attr_value *attrs,
                        struct error *err)
{
    for (int i = 0; i < record->n_attrs; i++) {
        const struct record_attr *attr = &record->attrs[i];
        if (attr->is_required && attrs[i].kind == VALUE_UNSET)
            return fail(err, ERR_ARGUMENT, "attribute %s is required%s%s", attr->name,
                        attr->allowed ? ": one of " : "", attr->allowed ? attr->allowed : "");
    }
    return true;
}

const struct attr_value *record_get_attr(const struct record *record,
                                         const struct attr_value *attrs, const char *name)
{
    int index = attr_index(record, name);
    return index < 0 || attrs[index].kind == VALUE_UNSET ? NULL : &attrs[index];
}
