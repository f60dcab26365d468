/* Reduces a plan's operands to the fewest axes, and classes each one's layout. Private to the
 * planner. */
#pragma once

#include "ops/plan/builder.h"

/* Completes the launch and the key. */
bool layout_plan(const struct builder *b, struct error *err);
