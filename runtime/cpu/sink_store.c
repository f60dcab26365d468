/* A store is its kernel, and nothing more. */
#include "runtime/cpu/sinks.h"
#include "runtime/cpu/sweep.h"

bool store_run(struct run *run, int64_t *n_true, struct error *err)
{
    return sweep_elements(run, ENTRY_RUN, NULL, n_true, err);
}
