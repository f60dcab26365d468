/* A kernel's sequence is dense. A strided one passes, a chunk at a time, through a window: a buffer
 * of each thread's own, which stays in its cache. */
#pragma once

#include "runtime/cpu/run.h"

/* Gives the run a window for each of `n_threads`. `positions` are as for sweep_elements(). */
bool window_open(struct run *run, const struct view *sequence, char *data, const int64_t *positions,
                 int n_threads, struct error *err);

/* Runs one chunk through the thread's window, and returns how many of its elements were true. */
int64_t window_run(const struct run *run, struct kernel_args *args, int thread, int64_t chunk,
                   const int64_t *positions);
