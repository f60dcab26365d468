/* What each sink does around its kernel's sweeps. execute.c has the table of them. */
#pragma once

#include "runtime/cpu/run.h"

/* The operands are bound, unless the plan is empty. `n_true` is as for launch_run(). */
typedef bool sink_runner(struct run *run, int64_t *n_true, struct error *err);

sink_runner store_run;                 /* sink_store.c */
sink_runner pack_run;                  /* sink_pack.c */
sink_runner scatter_run, compress_run; /* sink_sequence.c */
sink_runner reduce_run;                /* sink_reduce.c */
sink_runner fold_run;                  /* sink_fold.c */
