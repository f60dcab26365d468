/* What each sink does with a run whose operands are bound. execute.c has their table. An empty plan
 * has no kernel and no operands, but may have a result to write. */
#pragma once

#include "runtime/cuda/run.h"

typedef bool grid_sink_runner(struct grid_run *run, int64_t *n_true, struct error *err);

grid_sink_runner grid_store, grid_pack, grid_scatter, grid_compress, grid_reduce, grid_fold;

/* Zeroes the slots of formatted outputs that hold no element. */
bool grid_clear_padding(const struct grid_run *run, struct error *err);
