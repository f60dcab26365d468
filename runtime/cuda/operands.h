/* Puts a run's operands and scalars into its arguments. An input that overlaps an output, or that
 * the plan wants in a temporary, is copied first. */
#pragma once

#include "runtime/cuda/run.h"

bool grid_bind_operands(struct grid_run *run, struct error *err);

/* Whether the kernel reads that input from the very elements of that output. */
bool grid_is_same_view(const struct grid_run *run, int input, int output);
