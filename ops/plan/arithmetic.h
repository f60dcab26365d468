/* Functions of numbers on terms: in which dtype each framework computes one, and how it brings the
 * arguments there. Private to the planner. docs/arithmetic.md states the rules in prose. */
#pragma once

#include "ops/plan/builder.h"

/* The dtype that tensors and scalars are brought to. No scalar's value has a say in it. */
enum dtype arithmetic_dtype(const struct builder *b, const struct term *terms, int n_terms);

/* The dtype in which a function that only floats have takes them. */
enum dtype arithmetic_float_dtype(const struct builder *b, const struct term *terms, int n_terms);

/* The node of a tensor or a scalar, as `dtype`. Under NumPy's rules it refuses an integer scalar
 * that does not fit, where PyTorch wraps it. */
bool arithmetic_load(struct builder *b, struct term *term, enum dtype dtype, int *node,
                     struct error *err);

/* A node whose value is the same in every run. */
int arithmetic_constant(struct builder *b, enum dtype dtype, int value);

/* Computes a function as the framework does, with its dtypes and its refusals. FN_POW is for
 * integers too. `y` is NULL for a function of one argument, and `result` may be either of them. */
bool arithmetic_apply(struct builder *b, enum function function, const struct term *x,
                      const struct term *y, struct term *result, struct error *err);

/* 1 / x, in one division. */
bool arithmetic_reciprocal(struct builder *b, const struct term *x, struct term *result,
                           struct error *err);

static inline bool follows_torch(const struct builder *b)
{
    return b->request->rules == RULES_TORCH;
}
