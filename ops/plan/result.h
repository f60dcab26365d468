/* Works out each output's dtype, shape and format, and checks the caller's against them. Private to
 * the planner. */
#pragma once

#include "ops/plan/builder.h"

/* After lowering: completes the plan's shape, and proposes a dtype and a format for each output. A
 * record may then change those. */
bool results_propose(struct builder *b, struct error *err);

/* Ends each output in a sink, if lowering has not, and describes its result. */
bool results_settle(struct builder *b, struct error *err);
