#include "ops/layout.h"

/* Up to here, a row's loops cost more than its elements, so its length is always baked. */
enum { SHORT_ROW = 8 };

/* A view's stride along the axis that is `n` from the last, once broadcast. */
static int64_t stride_from_end(const struct view *view, int n)
{
    return n < view->shape.rank ? view->strides[view->shape.rank - 1 - n] : 0;
}

/* Lists the axes that have more than one element, innermost first, each counted from the last. */
static int order_axes(const struct builder *b, const struct view *out, int *order)
{
    /* Packed bits and a scatter's source follow row-major order. A store may go in any, and the
     * output's own is the fastest. */
    bool may_reorder = b->plan->key.sink == SINK_STORE;
    int n_axes = 0;
    for (int n = 0; n < b->shape.rank; n++) {
        if (b->shape.extents[b->shape.rank - 1 - n] == 1)
            continue;
        int at = n_axes++;
        for (; may_reorder && at > 0 &&
               llabs(stride_from_end(out, order[at - 1])) > llabs(stride_from_end(out, n));
             at--)
            order[at] = order[at - 1];
        order[at] = n;
    }
    return n_axes;
}

/* Whether axis `launch->rank` only carries on where the one inside it stops, in every operand. */
static bool continues_inner_axis(const struct launch *launch)
{
    int inner = launch->rank - 1;
    for (int i = 0; i < launch->n_operands; i++) {
        const int64_t *strides = launch->operands[i].strides;
        if (strides[inner + 1] != strides[inner] * launch->extents[inner])
            return false;
    }
    return true;
}

static void merge_axes(const struct builder *b, const struct view *const *views)
{
    struct launch *launch = &b->plan->launch;
    int order[MAX_RANK];
    int n_axes = order_axes(b, views[0], order);
    int64_t n_inside = 1;
    launch->rank = 0;
    for (int k = 0; k < n_axes; k++) {
        int64_t extent = b->shape.extents[b->shape.rank - 1 - order[k]];
        for (int i = 0; i < launch->n_operands; i++) {
            struct launch_operand *operand = &launch->operands[i];
            operand->strides[launch->rank] =
                operand->dtype == DTYPE_MASK ? n_inside : stride_from_end(views[i], order[k]);
        }
        if (launch->rank > 0 && continues_inner_axis(launch))
            launch->extents[launch->rank - 1] *= extent;
        else
            launch->extents[launch->rank++] = extent;
        n_inside *= extent;
    }
    if (launch->rank == 0) { /* one element */
        launch->extents[launch->rank++] = 1;
        for (int i = 0; i < launch->n_operands; i++)
            launch->operands[i].strides[0] = max_i64(dtype_size(launch->operands[i].dtype), 1);
    }
}

/* Drops what lies past the first `n_elems` elements, as far as whole indices allow. */
static void trim_axes(struct launch *launch)
{
    int64_t n_left = launch->n_elems;
    int axis = 0;
    for (; n_left > launch->extents[axis]; axis++)
        n_left = div_ceil(n_left, launch->extents[axis]);
    launch->extents[axis] = n_left;
    launch->rank = axis + 1;
}

static enum layout classify(const struct launch_operand *operand)
{
    if (operand->dtype == DTYPE_MASK)
        return operand->packed_stride == 1 ? LAYOUT_CONTIGUOUS : LAYOUT_STRIDED;
    if (operand->strides[0] == dtype_size(operand->dtype))
        return LAYOUT_CONTIGUOUS;
    return operand->strides[0] == 0 ? LAYOUT_BROADCAST : LAYOUT_STRIDED;
}

static bool should_bake(const struct request *request, const struct launch *launch)
{
    int64_t n_cols = launch->extents[0];
    bool wanted = request->static_shape || !request->record->dynamic_shape ||
                  (launch->rank > 1 && n_cols <= SHORT_ROW);
    return wanted && n_cols <= MAX_BAKED_COLS && launch->n_elems % n_cols == 0;
}

void layout_plan(const struct builder *b, const struct view *out, int64_t n_elems)
{
    struct kernel_key *key = &b->plan->key;
    struct launch *launch = &b->plan->launch;
    const struct view *views[MAX_OPERANDS] = { out };
    launch->sink = key->sink;
    launch->n_elems = n_elems;
    launch->n_operands = key->n_operands;
    for (int i = 0; i < key->n_operands; i++) {
        struct launch_operand *operand = &launch->operands[i];
        if (i > 0)
            views[i] = &b->request->inputs[operand->input].view;
        operand->dtype = key->operands[i].dtype;
        operand->span = views[i]->span;
        if (operand->dtype == DTYPE_MASK)
            operand->packed_stride = view_is_contiguous(views[i]) ? 1 : views[i]->strides[0];
    }

    merge_axes(b, views);
    if (b->n_wanted >= 0)
        trim_axes(launch);

    for (int i = 0; i < key->n_operands; i++)
        key->operands[i].layout = classify(&launch->operands[i]);
    key->has_rows = launch->rank > 1;
    key->n_cols = should_bake(b->request, launch) ? (uint32_t)launch->extents[0] : 0;
}
