/* Comparisons with a scalar, done in the tensor's own width whatever they were promoted to. Private
 * to the planner. */
#pragma once

#include "ops/builder.h"

/* The mask of `x <relation> other.scalar`, as compared in `other.dtype`. `x` is loaded. */
int compare_with_scalar(struct builder *b, struct term x, int relation, struct promotion other);

/* The relation of b to a, given that of a to b. */
int relation_mirrored(int relation);
