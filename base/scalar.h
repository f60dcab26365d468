/* A scalar as Python has them: a bool, an integer or a float, with no width of its own. Its text
 * form is the same on the command line, in the protocol and in records. Any thread. */
#pragma once

#include "base/dtype.h"

struct scalar {
    enum kind kind;
    union {
        wide_int integer; /* KIND_BOOL too; from INT64_MIN to UINT64_MAX */
        double real;
    };
};

static inline struct scalar scalar_integer(wide_int value)
{
    return (struct scalar){ .kind = KIND_INTEGER, .integer = value };
}

static inline struct scalar scalar_real(double value)
{
    return (struct scalar){ .kind = KIND_FLOAT, .real = value };
}

static inline struct scalar scalar_bool(bool value)
{
    return (struct scalar){ .kind = KIND_BOOL, .integer = value };
}

static inline double scalar_as_double(const struct scalar *scalar)
{
    return scalar->kind == KIND_FLOAT ? scalar->real : (double)scalar->integer;
}

static inline bool scalar_is_true(const struct scalar *scalar)
{
    return scalar->kind == KIND_FLOAT ? scalar->real != 0 : scalar->integer != 0;
}

/* As Python does, which makes a bool an integer. */
bool scalar_negate(struct scalar *scalar, struct error *err);

/* Reads `true`, `false`, a decimal or 0x integer, or a float (`1.0`, `1e3`, `0x1p-3`, `inf`,
 * `nan`), in any letter case and whatever the locale. */
bool scalar_parse(const char *text, struct scalar *scalar, struct error *err);

struct scalar_text {
    char chars[32];
};

/* Text that scalar_parse() reads back as the same kind and value. */
struct scalar_text scalar_text(struct scalar scalar);
