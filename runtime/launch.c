/* Binds a launch to its tensors and sets. */
#include "runtime/launch.h"

#include "base/format_view.h"
#include "base/fpu.h"
#include "runtime/cpu/pool.h"
#include "runtime/cpu/sweep.h"

/* The copy suits the layout that the kernel was compiled for: broadcast axes stay broadcast, and
 * for a step of 2 each element is copied twice. Packed bits are copied as rows of bytes. */
static bool copy_operand(struct sweep *sweep, int index, struct error *err)
{
    const struct launch *launch = sweep->launch;
    const struct launch_operand *operand = &launch->operands[index];
    int64_t *strides = sweep_allocate(sweep, sizeof operand->strides, err);
    if (!strides)
        return false;
    int unit = operand->dtype == DTYPE_MASK ? 8 : 1;
    struct view view = { .dtype = unit == 8 ? DTYPE_UINT8 : operand->dtype,
                         .shape.rank = launch->rank + operand->has_step_2,
                         .n_elems = 1 + operand->has_step_2 };
    if (operand->has_step_2)
        view.shape.extents[launch->rank] = 2;
    for (int axis = 0; axis < launch->rank; axis++) {
        int64_t stride = operand->strides[axis];
        int64_t extent = stride ? div_ceil(launch->extents[axis], axis ? 1 : unit) : 1;
        view.shape.extents[launch->rank - 1 - axis] = extent;
        view.strides[launch->rank - 1 - axis] = axis ? stride / unit : stride;
        strides[axis] = stride ? view_dense_bytes(&view) * (axis ? unit : 1) : 0;
        view.n_elems *= extent;
    }
    char *data = sweep_copy(sweep, &view, sweep->args.operands[index].data, view.n_elems, err);
    if (data)
        sweep_bind(sweep, index, data, strides);
    return data != NULL;
}

/* The plan has the strides of these copies already: the words that staged bits need, once each, and
 * a blocked tensor's memory as it is. */
static bool copy_as_planned(struct sweep *sweep, int index, struct error *err)
{
    const struct launch_operand *operand = &sweep->launch->operands[index];
    struct view view = *operand->view;
    if (operand->is_staged) {
        int last = view.shape.rank - 1;
        view.n_elems /= view.shape.extents[last];
        view.shape.extents[last] = 1;
        view_drop_repeats(&view);
        view.shape.extents[last] = operand->n_words;
        view.n_elems *= operand->n_words;
    } else {
        view_init(&view, DTYPE_UINT8, 1, &operand->span.high, NULL, err);
    }
    char **data = &sweep->args.operands[index].data;
    *data = sweep_copy(sweep, &view, *data, view.n_elems, err);
    return *data != NULL;
}

static NOT_INLINED bool copy_if_needed(struct sweep *sweep, int index, struct error *err)
{
    const struct launch_operand *operand = &sweep->launch->operands[index];
    if (sweep_is_the_output(sweep, index)) {
        sweep->args.may_repeat = false;
        return true;
    }
    return operand->is_staged || operand->view->block ? copy_as_planned(sweep, index, err)
                                                      : copy_operand(sweep, index, err);
}

/* A sink that is not elementwise has an operand 0 of no bytes, and looks after its own output. */
static bool bind_operands(struct sweep *sweep, struct error *err)
{
    const struct launch *launch = sweep->launch;
    const struct launch_operand *out = &launch->operands[0];
    char *out_data = sink_is_elementwise(launch->sink) ? sweep->addresses->out : NULL;
    sweep->args.scalars = launch->scalars;
    sweep->args.may_repeat = true;
    sweep->args.is_large = launch->n_elems >= MIN_LARGE_ELEMS;
    sweep_bind(sweep, 0, out_data, out->strides);
    for (int i = 1; i < launch->n_operands; i++) {
        const struct launch_operand *operand = &launch->operands[i];
        char *data = sweep->addresses->inputs[operand->input].data;
        sweep_bind(sweep, i, data, operand->strides);
        if ((operand->is_staged || spans_overlap(data, operand->span, out_data, out->span)) &&
            !copy_if_needed(sweep, i, err))
            return false;
    }
    sweep->args.in_place = launch->kept_operand && sweep_is_the_output(sweep, launch->kept_operand);
    return true;
}

static NOT_INLINED bool run_with_sets(struct sweep *sweep, int64_t *n_selected, struct error *err)
{
    const struct launch *launch = sweep->launch;
    AUTO(set_space_fini) struct set_space space;
    set_space_init(&space);
    for (int i = 0; i < launch->n_sets; i++) {
        const struct launch_set *set = &launch->sets[i];
        struct view members = set->members;
        if (set->input != NO_INPUT && !set->is_prepared)
            members.data = sweep->addresses->inputs[set->input].data;
        sweep->args.sets[i] = set->is_prepared
                                  ? set_table_of(sweep->addresses->inputs[set->input].set,
                                                 set->recipe, sweep->limits, err)
                                  : set_table_build(&members, set->recipe, launch->n_elems, &space,
                                                    sweep->limits, err);
        if (!sweep->args.sets[i])
            return false;
    }
    return sink_run(sweep, n_selected, err);
}

static NOT_INLINED bool run_any(const struct launch *launch, const struct kernel *kernel,
                                const struct addresses *addresses,
                                const struct launch_limits *limits, int64_t *n_selected,
                                struct error *err)
{
    if (launch->repeats.n_repeats) {
        repeats_run(launch, kernel, addresses);
        return true;
    }
    /* No initialiser: clearing it would take longer than a small kernel. */
    AUTO(sweep_fini) struct sweep sweep;
    sweep.launch = launch;
    sweep.kernel = kernel;
    sweep.addresses = addresses;
    sweep.limits = limits;
    sweep.temporaries = NULL;
    sweep.window = NULL;
    bool may_burst = sweep_may_burst(&sweep);
    sweep.is_in_burst = may_burst && pool_is_in_burst();
    if (launch->n_elems == 0)
        return sink_run(&sweep, n_selected, err);
    if (!bind_operands(&sweep, err))
        return false;
    bool ok = launch->n_sets               ? run_with_sets(&sweep, n_selected, err)
              : launch->sink == SINK_STORE ? sweep_run(&sweep, ENTRY_RUN, NULL, n_selected, err)
                                           : sink_run(&sweep, n_selected, err);
    if (ok && view_is_formatted(launch->out))
        view_clear_padding(launch->out, addresses->out);
    if (may_burst)
        pool_note_work();
    return ok;
}

/* False, having done nothing, if an input overlaps the output other than by being it. */
static inline bool run_short_row(const struct launch *launch, const struct kernel *kernel,
                                 const struct addresses *addresses)
{
    const struct launch_operand *out = &launch->operands[0];
    struct kernel_args args;
    launch_init_args(launch, &args, 1, launch->n_elems);
    args.may_repeat = true;
    args.operands[0] = (struct kernel_operand){ addresses->out, .col_stride = out->strides[0] };
    for (int i = 1; i < launch->n_operands; i++) {
        const struct launch_operand *operand = &launch->operands[i];
        char *data = addresses->inputs[operand->input].data;
        args.operands[i] = (struct kernel_operand){ data, .col_stride = operand->strides[0] };
        if (!spans_overlap(data, operand->span, addresses->out, out->span))
            continue;
        if (data != addresses->out || operand->dtype != out->dtype ||
            operand->strides[0] != out->strides[0])
            return false;
        args.may_repeat = false;
    }
    kernel->entries[ENTRY_RUN](&args);
    return true;
}

HOT_PATH bool launch_run(const struct launch *launch, const struct kernel *kernel,
                         const struct addresses *addresses, const struct launch_limits *limits,
                         int64_t *n_selected, struct error *err)
{
    IN_DEFAULT_FPU_MODE;
    return (launch->is_short_row && run_short_row(launch, kernel, addresses)) ||
           run_any(launch, kernel, addresses, limits, n_selected, err);
}
