/* Reduces a plan's operands to the fewest axes. Private to the planner. */
#pragma once

#include "ops/plan/builder.h"

/* The last pass: completes the plan's operands and axes. */
void axes_merge(const struct builder *b);
