/* Each framework's rules for mixing dtypes and converting scalars. Any thread, in the default
 * floating-point mode. docs/operators.md states them in prose. */
#pragma once

#include "base/scalar.h"

/* These numbers are public, as `opkiln_rules`. */
enum rules { RULES_NUMPY, RULES_TORCH, N_RULES };

extern const char *const rules_names[N_RULES];

bool rules_parse(const char *name, enum rules *rules, struct error *err);

/* A tensor and a scalar, brought together. */
struct promotion {
    enum dtype dtype; /* in which the framework compares them */
    /* What the framework makes of the scalar. It is a float exactly when `dtype` is one. An integer
     * may lie outside `dtype`, because NumPy compares those exactly. */
    struct scalar scalar;
};

/* As the comparison operators treat a Python scalar: only its kind can widen the dtype. */
struct promotion promote_scalar(enum rules rules, enum dtype tensor, struct scalar scalar);

/* As `isin` treats one. NumPy first makes it a 64-bit array. */
struct promotion promote_member(enum rules rules, enum dtype tensor, struct scalar scalar);

/* An integer, rounded once to a float dtype. */
double integer_to_float(wide_int value, enum dtype dtype);
