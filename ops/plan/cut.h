/* Cuts a program into phases, and plans each. Callers use pipeline.h. */
#pragma once

#include "ops/plan/phase.h"

/* NULL on failure. A trial's cut has only its results. */
struct cut *cut_new(const struct request *request, struct error *err);
void cut_free(struct cut *cut);
