/* Reduces a plan's operands to the fewest axes, and classes each one's layout. Private to the
 * planner. */
#pragma once

#include "ops/builder.h"

/* Completes the launch and the key, for `n_elems` > 0 elements written to `out`. */
void layout_plan(const struct builder *b, const struct view *out, int64_t n_elems);
