/* Settles a plan's shape and result, and checks the output against them. Private to the planner. */
#pragma once

#include "ops/plan/builder.h"

/* Ends the key in a sink, unless the term is one already, and sets the launch's `n_elems` and
 * `out`. */
bool result_plan(struct builder *b, const struct term *result, struct error *err);
