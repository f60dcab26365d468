/* Cuts a run's elements into chunks, and a chunk into boxes of rows and columns, which are what a
 * kernel takes. Any thread. */
#pragma once

#include "runtime/cpu/run.h"

/* Where chunk number `i` starts; past the last, at the end. No two chunks share a packed byte. */
int64_t chunk_start(const struct run *run, int64_t i);
int64_t chunk_count(const struct run *run);

/* Runs one entry over the elements from `begin` to `end`, and returns `position` advanced. `args`
 * is this thread's copy of the run's, and `thread` its number. */
int64_t boxes_run(const struct run *run, int thread, struct kernel_args *args, enum entry entry,
                  int64_t begin, int64_t end, int64_t position);
