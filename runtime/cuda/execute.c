#include "runtime/cuda/execute.h"

#include "runtime/cuda/memory.h"
#include "runtime/cuda/operands.h"
#include "runtime/cuda/sets.h"
#include "runtime/cuda/sinks.h"

static grid_sink_runner *const sink_runners[N_SINKS] = {
    [SINK_STORE] = grid_store,       [SINK_PACK] = grid_pack,     [SINK_SCATTER] = grid_scatter,
    [SINK_COMPRESS] = grid_compress, [SINK_REDUCE] = grid_reduce, [SINK_FOLD] = grid_fold,
};

bool grid_execute(const struct launch *launch, const struct kernel *kernel,
                  const struct addresses *addresses, const struct launch_limits *limits,
                  int64_t *n_true, struct error *err)
{
    const struct plan *plan = launch->plan;
    AUTO_VISIT visit;
    if (!visit_begin(&visit, limits->stream->device, err))
        return false;
    AUTO(grid_run_fini) struct grid_run run; /* no initialiser, which would clear 4 KiB */
    run.launch = launch;
    run.plan = plan;
    run.grid = &launch->key.grid;
    run.schedule = grid_schedule_of(launch);
    run.kernel = kernel;
    run.addresses = addresses;
    run.limits = limits;
    run.n_temporaries = 0;
    memset(&run.args, 0, offsetof(struct grid_args, words));
    return (plan_is_empty(plan) || (grid_bind_operands(&run, err) && grid_bind_sets(&run, err))) &&
           sink_runners[plan->outputs[0].kind](&run, n_true, err) &&
           (addresses->only_checks || grid_clear_padding(&run, err));
}

bool grid_execute_phases(const struct slice_task *task, const struct launch_limits *limits,
                         struct error *err)
{
    AUTO_VISIT visit;
    if (!visit_begin(&visit, limits->stream->device, err))
        return false;
    char *scratch =
        task->scratch_bytes ? temporary_allocate(task->scratch_bytes, limits, err) : NULL;
    bool ok =
        (scratch || !task->scratch_bytes) && task->run(task->context, 0, scratch, limits, err);
    if (scratch)
        temporary_release(scratch, limits);
    return ok;
}
