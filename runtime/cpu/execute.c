#include "runtime/cpu/execute.h"

#include "base/fpu.h"
#include "base/padding.h"
#include "runtime/cpu/chunks.h"
#include "runtime/cpu/image.h"
#include "runtime/cpu/operands.h"
#include "runtime/cpu/pool.h"
#include "runtime/cpu/short_row.h"
#include "runtime/cpu/sinks.h"
#include "runtime/set.h"

static sink_runner *const sink_runners[N_SINKS] = {
    [SINK_STORE] = store_run,       [SINK_PACK] = pack_run,     [SINK_SCATTER] = scatter_run,
    [SINK_COMPRESS] = compress_run, [SINK_REDUCE] = reduce_run, [SINK_FOLD] = fold_run,
};

static bool run_sink(struct run *run, int64_t *n_true, struct error *err)
{
    return sink_runners[run->plan->outputs[0].kind](run, n_true, err);
}

/* On the processors that stream, a light loop of plain stores is up to a third slower for
 * prefetching. */
static enum distance find_unstreamed_distance(const struct run *run)
{
    const struct kernel_key *key = &run->launch->key;
    bool is_light_store =
        sink_only_stores(plan_sink(run->plan)) && !nodes_are_costly(key->nodes, key->n_nodes);
    return is_light_store && host_streams_quickly() ? DISTANCE_NEAR : DISTANCE_FAR;
}

/* Streaming gains nothing where the lines are read anyway, or are needed again soon. */
static enum distance find_distance(const struct run *run)
{
    const struct schedule *schedule = run->schedule;
    if (schedule->distance == DISTANCE_NEAR && run->limits->n_whole_elems < MIN_FAR_ELEMS)
        return DISTANCE_NEAR;
    bool streams = schedule->distance == DISTANCE_STREAMED && schedule->aligned_operand == 0 &&
                   run->args.may_repeat && !run->addresses->is_temporary;
    return streams ? DISTANCE_STREAMED : find_unstreamed_distance(run);
}

static NOT_INLINED bool run_in_full(const struct launch *launch, const struct kernel *kernel,
                                    const struct addresses *addresses,
                                    const struct launch_limits *limits,
                                    const struct kernel_args *given, int64_t *n_true,
                                    struct error *err)
{
    const struct plan *plan = launch->plan;
    /* No initialiser: clearing it would take longer than a small kernel. */
    AUTO(run_fini) struct run run;
    run.launch = launch;
    run.plan = plan;
    run.schedule = schedule_of(launch);
    run.axes = launch->axes;
    run.kernel = kernel;
    run.addresses = addresses;
    run.limits = limits;
    run.temporaries = NULL;
    run.window = NULL;
    run.has_answer = NULL;
    run.bands = NULL;
    run.n_threads = 1;
    bool may_burst = chunks_may_burst(&run);
    run.is_in_burst = may_burst && pool_is_in_burst();
    if (plan_is_empty(plan))
        return run_sink(&run, n_true, err);

    memcpy(run.args.sets, given->sets, (size_t)plan->n_sets * sizeof *given->sets);
    run.args.scalars = plan->scalars;
    chunks_divide(&run);
    if (!operands_bind(&run, err) || !chunks_allocate_bands(&run, err))
        return false;
    run.args.distance = find_distance(&run);
    bool ok = run_sink(&run, n_true, err);
    bool has_padding_left = ok && !addresses->only_checks && !run.schedule->clears_rows;
    for (int i = 0; has_padding_left && i < plan->n_outputs; i++)
        if (view_is_formatted(plan->outputs[i].view))
            view_clear_padding(plan->outputs[i].view, addresses->outs[i]);
    if (may_burst)
        pool_note_run();
    return ok;
}

/* `args` comes with its sets alone. */
static bool run_either_way(const struct launch *launch, const struct kernel *kernel,
                           const struct addresses *addresses, const struct launch_limits *limits,
                           struct kernel_args *args, int64_t *n_true, struct error *err)
{
    return (schedule_of(launch)->is_short_row &&
            short_row_run(launch, kernel, addresses, args, n_true)) ||
           run_in_full(launch, kernel, addresses, limits, args, n_true, err);
}

static NOT_INLINED bool run_with_sets(const struct launch *launch, const struct kernel *kernel,
                                      const struct addresses *addresses,
                                      const struct launch_limits *limits, struct kernel_args *args,
                                      int64_t *n_true, struct error *err)
{
    const struct plan *plan = launch->plan;
    AUTO(set_space_fini) struct set_space space;
    set_space_init(&space, limits->budget);
    for (int i = 0; i < plan->n_sets; i++) {
        const struct plan_set *set = &plan->sets[i];
        struct set_recipe recipe = { set->common, set->dtype, schedule_of(launch)->set_methods[i] };
        struct view members = set->members;
        if (set->input != NO_INPUT && !set->is_prepared)
            members.data = addresses->inputs[set->input].data;
        args->sets[i] =
            set->is_prepared
                ? set_table_of(addresses->inputs[set->input].set, recipe, limits, err)
                : set_table_build(&members, recipe, plan->axes.n_elems, &space, limits, err);
        if (!args->sets[i])
            return false;
    }
    return run_either_way(launch, kernel, addresses, limits, args, n_true, err);
}

HOT_PATH bool execute_launch(const struct launch *launch, const struct kernel *kernel,
                             const struct addresses *addresses, const struct launch_limits *limits,
                             int64_t *n_true, struct error *err)
{
    IN_DEFAULT_FPU_MODE;
    struct kernel_args args; /* no initialiser, which would clear every operand */
    if (launch->plan->n_sets && !plan_is_empty(launch->plan))
        return run_with_sets(launch, kernel, addresses, limits, &args, n_true, err);
    return run_either_way(launch, kernel, addresses, limits, &args, n_true, err);
}
