/* CompareScalar's repeat forms (docs/operators.md), as an ordinary plan with a row for each repeat.
 * Private to the planner. */
#pragma once

#include "ops/plan/builder.h"

/* `options` are the primitive's, from `mask` on. If they ask for a repeat form, this fills in the
 * plan's `repeats`, and loads their rows in place of `source`. Otherwise it does nothing. */
bool repeats_load(struct builder *b, struct term *source, const struct term *options,
                  bool has_count, struct error *err);
