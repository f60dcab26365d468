/* Cuts a program into phases, and plans each. Private to the planner. */
#pragma once

#include "ops/plan/pipeline.h"

/* NULL on failure. A trial's cut has only its results. */
struct cut *cut_new(const struct request *request, struct error *err);
