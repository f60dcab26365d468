/* A sweep: one pass of a kernel's entry over all the elements of a run. */
#pragma once

#include "runtime/cpu/run.h"

/* `*n_true` is how far the kernel advanced. A run that `has_answer` may stop before the end.
 *
 * Threads can share a sequence only by `positions`, where each chunk starts in it and the last one
 * ends. ENTRY_COUNT fills them in, and ENTRY_RUN follows them. With NULL, a sink that merges in
 * order stays on this thread, and can have no window. */
bool sweep_elements(struct run *run, enum entry entry, int64_t *positions, int64_t *n_true,
                    struct error *err);
