/* Writes a part of a surveyed program as a request of its own. Private to the planner. */
#pragma once

#include "ops/plan/facts.h"
#include "ops/plan/phase.h"

/* Describes the temporary of a step. For `~step`, it narrows the view of that input to a slice. */
typedef void view_finder(const void *context, int step, struct view *view);

/* Starts a phase with no outputs. It computes the steps that have the survey's mark, and reads any
 * other tensor from its input or its temporary. */
void phase_init(struct phase *phase, struct survey *survey, enum purpose purpose);

/* Makes a step the next output. The caller describes that in the request. */
void phase_add_output(struct phase *phase, struct survey *survey, int step, bool is_packed,
                      view_finder *find_view, const void *context);

/* The request of one step alone, whose computed arguments are dense tensors. It has no `outs`. */
void phase_of_step(struct phase *phase, struct survey *survey, int step);
