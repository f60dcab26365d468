/* Runs launches on a GPU, as `run` and `run_slices` in `struct backend`. Any thread. */
#pragma once

#include "runtime/backend.h"

bool grid_execute(const struct launch *launch, const struct kernel *kernel,
                  const struct addresses *addresses, const struct launch_limits *limits,
                  int64_t *n_true, struct error *err);

/* The planner gives a GPU one slice. */
bool grid_execute_phases(const struct slice_task *task, const struct launch_limits *limits,
                         struct error *err);
