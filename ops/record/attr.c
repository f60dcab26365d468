#include "ops/record/attr.h"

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
