/* Runs a pipeline's slices, each on one thread, and on as many threads as they repay. */
#pragma once

#include "runtime/backend.h"

bool slices_run(const struct slice_task *task, const struct launch_limits *limits,
                struct error *err);
