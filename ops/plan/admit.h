/* Admission by a record that is taken at its word: the operands' own dtypes and formats must be on
 * offer, since a run converts nothing. Private to the planner. */
#pragma once

#include "ops/plan/builder.h"

/* What can be told before the request is lowered: constant inputs, and a user's row by its inputs.
 */
bool admit_inputs(struct builder *b, struct error *err);

/* The rest, for a result of `dtype`. Without an output, a row may change `*format`. */
bool admit_operands(struct builder *b, enum dtype dtype, int *format, struct error *err);

/* Whether some row has the inputs and this output. Scalars can leave several open. */
bool admit_has_row(const struct builder *b, enum dtype output);
