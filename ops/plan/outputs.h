/* Has a record admit a surveyed program as a whole, and settles its outputs, as result.h does for
 * one kernel. Private to the planner. */
#pragma once

#include "ops/plan/facts.h"
#include "ops/plan/phase.h"

/* Sets the cut's dtype row and results. `survey` is NULL if it failed, and then so does this: with
 * the record's reason if it has one, and otherwise with the survey's. */
bool outputs_settle(struct cut *cut, const struct request *request, struct survey *survey,
                    bool *is_static, struct error *err);
