#include "registry/read/canonical.h"

#include "registry/read/fields.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static bool respell(cJSON *value, const char *(*spell)(const char *), struct error *err)
{
    const char *usual = spell(trim(value->valuestring));
    return strcmp(usual, value->valuestring) == 0 || cJSON_SetValuestring(value, usual) ||
           fail_memory(err);
}

static void change_case(cJSON *value, int (*change)(int))
{
    for (char *letter = cJSON_GetStringValue(value); letter && *letter; letter++)
        *letter = (char)change((unsigned char)*letter);
}

/* "a, b" as "a,b". */
static void close_up_list(cJSON *value)
{
    char *first = cJSON_GetStringValue(value), *to = first;
    for (char *rest = first; rest;) {
        const char *item = next_item(&rest);
        size_t length = strlen(item);
        memmove(to, item, length + 1);
        to += length;
        *to++ = rest ? ',' : '\0';
    }
}

static bool check_operand(const cJSON *record, cJSON *operand, struct flaw *flaw)
{
    (void)record;
    if (!fields_normalize(operand_fields, operand, flaw))
        return false;
    change_case(tree_get(operand, "reshape_type"), toupper);
    return true;
}

static bool check_attr(const cJSON *record, cJSON *attr, struct flaw *flaw)
{
    if (!fields_normalize(attr_fields, attr, flaw))
        return false;
    /* CustomRegOp, whose records have a `target`, has no place for it. */
    if (!tree_get(attr, "value") && strcmp(tree_string(record, "imply_type"), "TBE") == 0 &&
        !find_spelt(record, "target"))
        return fail_field(flaw, "value", "it is missing; give \"all\", or the values allowed");
    close_up_list(tree_get(attr, "value"));
    const char *type = tree_string(attr, "type");
    bool is_numbers = strncmp(type, "list", 4) == 0 && strcmp(type, "listStr") != 0;
    if (is_numbers && strpbrk(tree_string(attr, "default_value"), "\xef\xe3")) /* wide commas */
        close_up_list(tree_get(attr, "default_value"));
    if (strcmp(type, "bool") == 0) {
        change_case(tree_get(attr, "value"), tolower);
        change_case(tree_get(attr, "default_value"), tolower);
    }
    return true;
}

static cJSON *ensure_array(cJSON *record, const char *key, struct error *err)
{
    cJSON *array = tree_get(record, key);
    return array ? array : tree_add(record, key, cJSON_CreateArray(), err);
}

static bool check_each(cJSON *record, const char *key, int limit,
                       bool (*check)(const cJSON *record, cJSON *item, struct flaw *flaw),
                       struct flaw *flaw)
{
    cJSON *items = ensure_array(record, key, &flaw->err), *item;
    if (cJSON_GetArraySize(items) > limit)
        return fail_field(flaw, key, "it has more than %d items", limit);
    int i = 0;
    cJSON_ArrayForEach (item, items) {
        if (!(cJSON_IsObject(item) ? check(record, item, flaw)
                                   : fail_field(flaw, "", "it must be an object"))) {
            flaw_set_field(flaw, "%s[%d]%s%s", key, i, *flaw->field ? "." : "", flaw->field);
            return false;
        }
        i++;
    }
    return items != NULL;
}

static bool add_cell(cJSON *dtype_row, const cJSON *dtype, const cJSON *format, struct error *err)
{
    cJSON *cell = tree_add(dtype_row, NULL, cJSON_CreateArray(), err);
    return cell && tree_add(cell, NULL, cJSON_Duplicate(dtype, true), err) &&
           tree_add(cell, NULL, format ? cJSON_Duplicate(format, true) : cJSON_CreateString(""),
                    err);
}

/* Item `i` of the operand's lists is its cell in dtype row `i`. */
static bool add_column(cJSON *record, cJSON *operand, bool is_first, struct flaw *flaw)
{
    AUTO_JSON cJSON *dtype_list = NULL;
    AUTO_JSON cJSON *format_list = NULL;
    AUTO_JSON cJSON *unknown_shape = NULL;
    if (!take_list(operand, "dtype", &dtype_list, flaw) ||
        !take_list(operand, "format", &format_list, flaw) ||
        !take_list(operand, "unknownshape_format", &unknown_shape, flaw))
        return false;
    cJSON *dtype_rows = tree_get(record, "dtype_format");
    int n_dtypes = cJSON_GetArraySize(dtype_list);
    for (int i = 0; is_first && i < n_dtypes; i++)
        if (!tree_add(dtype_rows, NULL, cJSON_CreateArray(), &flaw->err))
            return false;
    if (n_dtypes != cJSON_GetArraySize(dtype_rows))
        return fail_field(flaw, "dtype", "it lists %d, and the first operand %d", n_dtypes,
                          cJSON_GetArraySize(dtype_rows));
    const cJSON *lists[] = { format_list, unknown_shape };
    for (int i = 0; i < COUNT_OF(lists); i++)
        if (lists[i]->child && cJSON_GetArraySize(lists[i]) != n_dtypes)
            return fail_field(flaw, i ? "unknownshape_format" : "format",
                              "it lists %d, for %d dtypes", cJSON_GetArraySize(lists[i]), n_dtypes);

    const cJSON *format = format_list->child ? format_list->child : unknown_shape->child;
    cJSON *dtype_row = dtype_rows->child;
    for (const cJSON *dtype = dtype_list->child; dtype;
         dtype = dtype->next, dtype_row = dtype_row->next) {
        if (!add_cell(dtype_row, dtype, format, &flaw->err))
            return false;
        format = format ? format->next : NULL;
    }
    return tree_add(tree_get(record, "unknown_shape_formats"), NULL, take(unknown_shape),
                    &flaw->err);
}

/* For a record whose operands carry parallel lists in place of dtype rows. */
static bool build_dtype_rows(cJSON *record, struct flaw *flaw)
{
    static const char *const sides[] = { "inputs", "outputs" };
    cJSON *unknown_shape = ensure_array(record, "unknown_shape_formats", &flaw->err), *item;
    if (!unknown_shape)
        return false;
    int n_given = cJSON_GetArraySize(unknown_shape), n_columns = 0;
    for (int side = 0; side < COUNT_OF(sides); side++) {
        int i = 0;
        cJSON_ArrayForEach (item, tree_get(record, sides[side])) {
            if (!add_column(record, item, n_columns++ == 0, flaw)) {
                flaw_set_field(flaw, "%s[%d].%s", sides[side], i, flaw->field);
                return false;
            }
            i++;
        }
    }
    /* The operands' own lists stay only if there were any. */
    bool has_any = false;
    for (item = cJSON_GetArrayItem(unknown_shape, n_given); item; item = item->next)
        has_any |= item->child != NULL;
    for (int i = 0; !has_any && i < n_columns; i++)
        cJSON_DeleteItemFromArray(unknown_shape, n_given);
    if (!unknown_shape->child)
        cJSON_Delete(cJSON_DetachItemViaPointer(record, unknown_shape));
    return true;
}

static bool check_cell(cJSON *cell, struct error *err)
{
    int n_items = cJSON_IsArray(cell) ? cJSON_GetArraySize(cell) : 0, n_strings = 0;
    const cJSON *item;
    cJSON_ArrayForEach (item, cell)
        n_strings += cJSON_IsString(item);
    if (n_items < 2 || n_items > 3 || n_strings != n_items)
        return fail(err, ERR_ARGUMENT, "it must be two strings: [dtype, format]");
    return respell(cell->child, canonical_dtype, err) &&
           respell(cell->child->next, canonical_format, err);
}

/* MindSpore ships a record that lost some operands and kept their cells. Nothing says which. */
static void drop_long_rows(cJSON *dtype_rows, int n_operands, struct warnings *warnings)
{
    int i = 0;
    for (cJSON *dtype_row = dtype_rows->child, *next; dtype_row; dtype_row = next, i++) {
        next = dtype_row->next;
        if (!cJSON_IsArray(dtype_row) || cJSON_GetArraySize(dtype_row) <= n_operands)
            continue;
        add_warning(warnings, "", "dtype_format",
                    "row %d has %d cells, for %d operands; it is left out", i,
                    cJSON_GetArraySize(dtype_row), n_operands);
        cJSON_Delete(cJSON_DetachItemViaPointer(dtype_rows, dtype_row));
    }
}

static bool check_dtype_rows(cJSON *record, struct warnings *warnings, struct flaw *flaw)
{
    cJSON *dtype_rows = ensure_array(record, "dtype_format", &flaw->err), *dtype_row, *cell;
    int n_operands = cJSON_GetArraySize(tree_get(record, "inputs")) +
                     cJSON_GetArraySize(tree_get(record, "outputs"));
    if (dtype_rows && !tree_get(record, "compute"))
        drop_long_rows(dtype_rows, n_operands, warnings);
    if (!dtype_rows || (!dtype_rows->child && !build_dtype_rows(record, flaw)))
        return false;
    int i = 0;
    cJSON_ArrayForEach (dtype_row, dtype_rows) {
        if (!cJSON_IsArray(dtype_row) || cJSON_GetArraySize(dtype_row) != n_operands) {
            flaw_set_field(flaw, "dtype_format[%d]", i);
            return fail(&flaw->err, ERR_ARGUMENT, "it has %d cells, for %d operands",
                        cJSON_IsArray(dtype_row) ? cJSON_GetArraySize(dtype_row) : 0, n_operands);
        }
        int j = 0;
        cJSON_ArrayForEach (cell, dtype_row) {
            if (!check_cell(cell, &flaw->err)) {
                flaw_set_field(flaw, "dtype_format[%d][%d]", i, j);
                return false;
            }
            j++;
        }
        i++;
    }
    return true;
}

static bool check_name(const char *name, struct flaw *flaw)
{
    if (strlen(name) > MAX_NAME_BYTES)
        return fail_field(flaw, "op_name", "it has more than %d bytes", MAX_NAME_BYTES);
    for (; *name; name++)
        if (iscntrl((unsigned char)*name))
            return fail_field(flaw, "op_name", "it holds a control character");
    return true;
}

static bool replace(cJSON *record, const char *key, cJSON *value, struct error *err)
{
    cJSON_DeleteItemFromObjectCaseSensitive(record, key);
    return tree_add(record, key, value, err);
}

/* For a record without `imply_type`. CustomRegOp says it with `target`. */
static const char *usual_backend(const cJSON *record)
{
    const char *target = tree_text(find_spelt(record, "target"));
    return same_key(target, "CPU") ? "CPU" : same_key(target, "GPU") ? "GPU" : "TBE";
}

static bool mend_each(cJSON *record, const char *key, const struct field *fields,
                      struct warnings *warnings, struct error *err)
{
    cJSON *item;
    int i = 0;
    cJSON_ArrayForEach (item, tree_get(record, key)) {
        char place[32];
        snprintf(place, sizeof place, "%s[%d].", key, i++);
        if (!fields_mend(fields, item, place, warnings, err))
            return false;
    }
    return true;
}

bool make_canonical(cJSON *record, struct warnings *warnings, struct flaw *flaw)
{
    if (!fields_normalize(record_fields, record, flaw) ||
        !check_name(tree_string(record, "op_name"), flaw))
        return false;
    change_case(tree_get(record, "reshape_type"), toupper);
    if (!*tree_string(record, "imply_type") &&
        !replace(record, "imply_type", cJSON_CreateString(usual_backend(record)), &flaw->err))
        return false;
    /* MindSpore 1.0 said this with the pattern. */
    if (strcmp(tree_string(record, "op_pattern"), "dynamicFormat") == 0 &&
        !replace(record, "is_dynamic_format", cJSON_CreateTrue(), &flaw->err))
        return false;
    return check_each(record, "inputs", MAX_RECORD_OPERANDS, check_operand, flaw) &&
           check_each(record, "outputs", MAX_RECORD_OPERANDS, check_operand, flaw) &&
           check_each(record, "attr", MAX_RECORD_ATTRS, check_attr, flaw) &&
           mend_each(record, "inputs", operand_fields, warnings, &flaw->err) &&
           mend_each(record, "outputs", operand_fields, warnings, &flaw->err) &&
           mend_each(record, "attr", attr_fields, warnings, &flaw->err) &&
           check_dtype_rows(record, warnings, flaw);
}
