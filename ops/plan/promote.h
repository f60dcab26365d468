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
    /* What the framework makes of the scalar: a float if `dtype` is one. An integer may lie outside
     * `dtype`, because NumPy compares those exactly. */
    union {
        wide_int integer;
        double real;
    };
};

/* The dtype that a tensor and a Python scalar are brought to. Only its kind can widen the dtype. */
enum dtype promote_kind(enum rules rules, enum dtype tensor, enum kind scalar);
/* As the comparison operators treat such a scalar. */
struct promotion promote_scalar(enum rules rules, enum dtype tensor, const struct scalar *scalar);
/* As `isin` treats one. NumPy first makes it a 64-bit array. */
struct promotion promote_member(enum rules rules, enum dtype tensor, const struct scalar *scalar);
/* What a scalar becomes with no tensor beside it. */
struct promotion promote_alone(enum rules rules, const struct scalar *scalar);

/* The scalar's bits in the dtype, which holds it. */
uint64_t promotion_bits(const struct promotion *promotion);

/* The dtype that two tensors are brought to. That of uint64 and a signed integer is float64, though
 * comparisons of those are exact. */
enum dtype promote_dtypes(enum rules rules, enum dtype a, enum dtype b);
/* The same where `b` has rank 0 and `a` has not. PyTorch then heeds only its kind. */
enum dtype promote_rank_0(enum rules rules, enum dtype a, enum dtype b);

/* Whether only float64 could be their common dtype, though both are integers. */
static inline bool mixes_signs_at_64_bits(enum dtype a, enum dtype b)
{
    return (a == DTYPE_UINT64 && dtypes[b].kind == KIND_INTEGER && dtypes[b].is_signed) ||
           (b == DTYPE_UINT64 && dtypes[a].kind == KIND_INTEGER && dtypes[a].is_signed);
}

/* The bits that assigning a scalar to an element gives. Refuses what the framework refuses. */
bool assign_scalar(enum rules rules, enum dtype dtype, const struct scalar *scalar, uint64_t *bits,
                   struct error *err);

/* The same for a float dtype, where too large a value becomes infinite. */
uint64_t assign_float(enum rules rules, enum dtype dtype, const struct scalar *scalar);

/* An integer, converted to a float dtype as a tensor's element is: a half by way of float32. */
double integer_to_float(wide_int value, enum dtype dtype);
