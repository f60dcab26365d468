#include "runtime/cpu/execute.h"

#include "base/fpu.h"
#include "base/padding.h"
#include "runtime/cpu/chunks.h"
#include "runtime/cpu/image.h"
#include "runtime/cpu/operands.h"
#include "runtime/cpu/pool.h"
#include "runtime/cpu/sinks.h"
#include "runtime/set.h"

/* From here on, prefetching gains a tenth. In a cache it would lose as much. */
enum { MIN_LARGE_ELEMS = 4 << 20 };

static sink_runner *const sink_runners[N_SINKS] = {
    [SINK_STORE] = store_run,       [SINK_PACK] = pack_run,     [SINK_SCATTER] = scatter_run,
    [SINK_COMPRESS] = compress_run, [SINK_REDUCE] = reduce_run, [SINK_FOLD] = fold_run,
};

static bool run_sink(struct run *run, int64_t *n_true, struct error *err)
{
    return sink_runners[run->plan->outputs[0].kind](run, n_true, err);
}

static NOT_INLINED bool run_with_sets(struct run *run, int64_t *n_true, struct error *err)
{
    const struct plan *plan = run->plan;
    AUTO(set_space_fini) struct set_space space;
    set_space_init(&space, run->limits->budget);
    for (int i = 0; i < plan->n_sets; i++) {
        const struct plan_set *set = &plan->sets[i];
        struct set_recipe recipe = { set->common, set->dtype, run->schedule->set_methods[i] };
        struct view members = set->members;
        if (set->input != NO_INPUT && !set->is_prepared)
            members.data = run->addresses->inputs[set->input].data;
        run->args.sets[i] =
            set->is_prepared
                ? set_table_of(run->addresses->inputs[set->input].set, recipe, run->limits, err)
                : set_table_build(&members, recipe, plan->axes.n_elems, &space, run->limits, err);
        if (!run->args.sets[i])
            return false;
    }
    return run_sink(run, n_true, err);
}

static NOT_INLINED bool run_in_full(const struct launch *launch, const struct kernel *kernel,
                                    const struct addresses *addresses,
                                    const struct launch_limits *limits, int64_t *n_true,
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
    bool may_burst = chunks_may_burst(&run);
    run.is_in_burst = may_burst && pool_is_in_burst();
    if (plan_is_empty(plan))
        return run_sink(&run, n_true, err);

    run.args.scalars = plan->scalars;
    run.args.is_large = max_i64(plan->axes.n_elems, limits->n_whole_elems) >= MIN_LARGE_ELEMS;
    bool ok = operands_bind(&run, err) &&
              (plan->n_sets ? run_with_sets(&run, n_true, err) : run_sink(&run, n_true, err));
    for (int i = 0; ok && !addresses->only_checks && i < plan->n_outputs; i++)
        if (view_is_formatted(plan->outputs[i].view))
            view_clear_padding(plan->outputs[i].view, addresses->outs[i]);
    if (may_burst)
        pool_note_run();
    return ok;
}

/* The quick way of a small call. False, having done nothing, if an input overlaps the output other
 * than by being it. */
static inline bool run_short_row(const struct plan *plan, const struct kernel *kernel,
                                 const struct addresses *addresses)
{
    const struct plan_operand *out = &plan->operands[0];
    char *out_data = addresses->outs[0];
    int64_t out_stride = plan->axes.strides[0][0];
    struct kernel_args args; /* no initialiser, which would clear every operand */
    args.n_rows = args.may_repeat = 1;
    args.n_cols = plan->axes.n_elems;
    args.first_index = args.position = args.in_place = args.is_large = 0;
    args.scalars = plan->scalars;
    args.operands[0] = (struct kernel_operand){ out_data, .col_stride = out_stride };
    for (int i = 1; i < plan->axes.n_operands; i++) {
        const struct plan_operand *operand = &plan->operands[i];
        char *data = addresses->inputs[operand->input].data;
        int64_t stride = plan->axes.strides[i][0];
        args.operands[i] = (struct kernel_operand){ data, .col_stride = stride };
        if (!spans_overlap(data, operand->view->span, out_data, out->view->span))
            continue;
        if (data != out_data || operand->dtype != out->dtype || stride != out_stride)
            return false;
        args.may_repeat = false;
    }
    image_entry(kernel, ENTRY_RUN)(&args);
    return true;
}

HOT_PATH bool execute_launch(const struct launch *launch, const struct kernel *kernel,
                             const struct addresses *addresses, const struct launch_limits *limits,
                             int64_t *n_true, struct error *err)
{
    IN_DEFAULT_FPU_MODE;
    return (schedule_of(launch)->is_short_row && run_short_row(launch->plan, kernel, addresses)) ||
           run_in_full(launch, kernel, addresses, limits, n_true, err);
}
