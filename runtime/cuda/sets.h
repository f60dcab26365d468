/* Puts a run's sets into its arguments. The GPU fills each table in the order of the stream, so a
 * run with a set can be captured in a graph and does not wait. */
#pragma once

#include "runtime/cuda/run.h"

bool grid_bind_sets(struct grid_run *run, struct error *err);
