#include "ops/record/attr.h"

#include "base/cleanup.h"

#include <stdio.h>
#include <string.h>

enum attr_type attr_type_find(const char *name)
{
    static const struct {
        const char *name;
        enum attr_type type;
    } types[] = { { "bool", ATTR_BOOL },       { "int", ATTR_INT },
                  { "float", ATTR_FLOAT },     { "listInt", ATTR_INTS },
                  { "listUInt64", ATTR_INTS }, { "listFloat", ATTR_FLOATS },
                  { "type", ATTR_DTYPE } };
    for (int i = 0; i < COUNT_OF(types); i++)
        if (strcmp(name, types[i].name) == 0)
            return types[i].type;
    return ATTR_STRING;
}

/* For an attribute that takes a float, which may be written as an integer of over 64 bits. */
static bool parse_number(const char *text, struct scalar *scalar, struct error *err)
{
    char as_float[80];
    return scalar_parse(text, scalar, err) ||
           (snprintf(as_float, sizeof as_float, "%s.0", text) < (int)sizeof as_float &&
            strpbrk(text, "123456789") && scalar_parse(as_float, scalar, err));
}

static bool is_same_number(const char *item, size_t length, const char *value)
{
    char text[64];
    struct scalar a, b;
    struct error not_a_number;
    snprintf(text, sizeof text, "%.*s", (int)length, item);
    if (length >= sizeof text || !parse_number(text, &a, &not_a_number) ||
        !parse_number(value, &b, &not_a_number))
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
    bool fits = is_text || attr->type != ATTR_STRING;
    if (attr->type <= ATTR_FLOAT) {
        value->kind = VALUE_SCALAR;
        fits = (!is_text || parse_number(given.text, &value->scalar, err)) &&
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

static bool add_item(const struct record_attr *attr, struct scalar item, struct attr_list *list)
{
    list->items[list->n] = item;
    return convert_scalar(attr->type == ATTR_FLOATS ? ATTR_FLOAT : ATTR_INT,
                          &list->items[list->n++]);
}

bool attr_read_list(const struct record_attr *attr, const struct attr_value *value,
                    struct attr_list *list, struct error *err)
{
    static const char separators[] = "[](), ";
    list->n = 0;
    bool ok = value->kind != VALUE_SCALAR || add_item(attr, value->scalar, list);
    const char *at = value->kind == VALUE_TEXT ? value->text : "";
    for (size_t length; ok && *(at += strspn(at, separators)); at += length) {
        if (list->n == MAX_ATTR_ITEMS)
            return fail(err, ERR_LIMIT, "attribute %s has more than %d items", attr->name,
                        MAX_ATTR_ITEMS);
        char word[64];
        struct scalar item;
        length = strcspn(at, separators);
        snprintf(word, sizeof word, "%.*s", (int)length, at);
        ok = length < sizeof word && parse_number(word, &item, err) && add_item(attr, item, list);
    }
    return ok || fail(err, ERR_ARGUMENT, "attribute %s must be a list of %s, not '%.64s'",
                      attr->name, attr->type == ATTR_FLOATS ? "numbers" : "integers",
                      value->kind == VALUE_TEXT ? value->text : scalar_text(value->scalar).chars);
}
