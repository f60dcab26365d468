/* Runs a kernel's entry over all chunks, on as many threads as they repay. */
#pragma once

#include "runtime/cpu/run.h"

/* The time that an element takes, as the bytes that could be read from memory in that time. */
int64_t chunks_element_cost(const struct launch *launch);

/* Whether the threads that the run repays could depend on their being awake. */
bool chunks_may_burst(const struct run *run);

/* Sets `chunk_elems` and `n_threads`. Call it again if the axes change. */
void chunks_divide(struct run *run);

/* Sets `bands`, if the run stages any. */
bool chunks_allocate_bands(struct run *run, struct error *err);

/* As sweep_elements(), for axes that have no blocks or must keep their order. */
bool chunks_run(struct run *run, enum entry entry, int64_t *positions, int64_t *n_true,
                struct error *err);
