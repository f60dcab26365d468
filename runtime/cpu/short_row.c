#include "runtime/cpu/short_row.h"

#include "runtime/cpu/image.h"

/* False if an input overlaps an output that is an operand, other than by being it. */
static bool bind(const struct launch *launch, const struct addresses *addresses,
                 struct kernel_args *args)
{
    const struct plan *plan = launch->plan;
    const struct plan_operand *out = &plan->operands[0];
    bool has_output = sink_has_operand(plan_sink(plan));
    char *out_data = addresses->outs[0];
    int64_t out_stride = plan->axes.strides[0][0];
    args->n_rows = args->may_repeat = 1;
    args->n_cols = plan->axes.n_elems;
    args->first_index = args->position = args->in_place = 0;
    args->distance = DISTANCE_NEAR;
    args->scalars = plan->scalars;
    args->operands[0] = (struct kernel_operand){ out_data, .col_stride = out_stride };
    for (int i = 1; i < plan->axes.n_operands; i++) {
        const struct plan_operand *operand = &plan->operands[i];
        char *data = addresses->inputs[operand->input].data;
        int64_t stride = plan->axes.strides[i][0];
        args->operands[i] = (struct kernel_operand){ data, .col_stride = stride };
        if (!has_output || !spans_overlap(data, operand->view->span, out_data, out->view->span))
            continue;
        if (data != out_data || operand->dtype != out->dtype || stride != out_stride)
            return false;
        args->may_repeat = false;
        args->in_place |= i == schedule_of(launch)->kept_operand;
    }
    return true;
}

/* A kernel moves whole registers only while the sequence has room for them, so in a short row it
 * would go lane by lane. It gets a copy with room for every element instead. That also lets a
 * compress do without counting, and the sequence overlap any tensor. */

static NOT_INLINED bool scatter(const struct plan *plan, const struct kernel *kernel,
                                const struct addresses *addresses, struct kernel_args *args,
                                int64_t *n_true)
{
    const struct view *source = addresses->sequence ?: plan->outputs[0].source;
    int64_t n_elems = args->n_cols, n_given = min_i64(source->n_elems, n_elems);
    if (!view_is_native(source) ||
        (n_given < n_elems && image_entry(kernel, ENTRY_COUNT)(args) > n_given))
        return false;
    _Alignas(64) char copy[MAX_SHORT_SEQUENCE_BYTES];
    int64_t size = dtype_size(source->dtype);
    if (n_given)
        memcpy(copy, addresses->inputs[plan->outputs[0].source_input].data,
               (size_t)(n_given * size));
    /* Another process may still change a shared mask, and must not get our stack by it. */
    memset(copy + n_given * size, 0, (size_t)((n_elems - n_given) * size));
    args->sequence = copy;
    args->limit = n_elems;
    *n_true = image_entry(kernel, ENTRY_RUN)(args);
    return true;
}

static NOT_INLINED bool compress(const struct plan *plan, const struct kernel *kernel,
                                 const struct addresses *addresses, struct kernel_args *args,
                                 int64_t *n_true)
{
    const struct view *out = addresses->sequence ?: plan->outputs[0].view;
    if (!view_is_native(out))
        return false;
    _Alignas(64) char copy[MAX_SHORT_SEQUENCE_BYTES];
    args->sequence = copy;
    args->limit = args->n_cols;
    *n_true = image_entry(kernel, ENTRY_RUN)(args);
    if (*n_true > out->n_elems)
        return false;
    if (*n_true)
        memcpy(addresses->outs[0], copy, (size_t)(*n_true * dtype_size(out->dtype)));
    return true;
}

bool short_row_run(const struct launch *launch, const struct kernel *kernel,
                   const struct addresses *addresses, struct kernel_args *args, int64_t *n_true)
{
    const struct plan *plan = launch->plan;
    enum sink_sequence use = plan_sink(plan)->sequence;
    if (!bind(launch, addresses, args))
        return false;
    if (use != SEQUENCE_NONE)
        return !addresses->only_checks &&
               (use == SEQUENCE_READ ? scatter : compress)(plan, kernel, addresses, args, n_true);
    image_entry(kernel, ENTRY_RUN)(args);
    return true;
}
