/* Comparisons with a scalar, done in the tensor's own width whatever they were promoted to. Private
 * to the planner. */
#pragma once

#include "ops/plan/builder.h"

/* The mask of `x <relation> other`, as compared in `other->dtype`. `x` is loaded. */
int compare_with_scalar(struct builder *b, const struct term *x, int relation,
                        const struct promotion *other);

/* The dtype that two tensors are brought to under the request's rules. */
enum dtype common_dtype(const struct builder *b, const struct term *x, const struct term *y);

/* The relation of b to a, given that of a to b. */
int relation_mirrored(int relation);
