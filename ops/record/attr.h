/* A record's attributes, and the values that a call gives them. Any thread. */
#pragma once

#include "base/scalar.h"

/* Lists, and any other type that a record names, stay text. */
enum attr_type { ATTR_BOOL, ATTR_INT, ATTR_FLOAT, ATTR_STRING };

struct attr_value {
    enum { VALUE_UNSET, VALUE_SCALAR, VALUE_TEXT } kind;
    union {
        struct scalar scalar;
        const char *text; /* borrowed */
    };
};

struct record_attr {
    const char *name;
    enum attr_type type;
    bool is_required;
    const char *allowed;        /* separated by commas; NULL for any value */
    const char *default_text;   /* NULL if it has no default */
    struct attr_value fallback; /* the default as a value, in a record that can run */
};

/* By a record's spelling. */
enum attr_type attr_type_find(const char *name);

/* Whether a comma-separated list has this value. Numbers match by value. */
bool attr_is_allowed(const char *allowed, const char *value);

/* Converts a value, which may be the text of one, to the attribute's type. */
bool attr_convert(const struct record_attr *attr, struct attr_value *value, struct error *err);
