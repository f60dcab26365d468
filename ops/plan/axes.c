#include "ops/plan/axes.h"

#include "ops/plan/lower.h"
#include "runtime/cpu/staging.h"

/* Up to here, a row's loops cost more than its elements, so its length is baked. But not for
 * a launch so small that it would never repay the compile. */
enum { SHORT_ROW = 8, MIN_SHORT_ROWS = 8192 };

static bool writes_flat_bits(const struct builder *b)
{
    return b->n_wanted >= 0;
}

static bool has_rows_of_bits(const struct builder *b)
{
    return b->has_packed_input || (b->plan->key.sink == SINK_BITS && !writes_flat_bits(b));
}

static int64_t extent_from_end(const struct builder *b, int n)
{
    return b->shape.extents[b->shape.rank - 1 - n];
}

/* A view's stride along the axis that is `n` from the last, once broadcast. */
static int64_t stride_from_end(const struct view *view, int n)
{
    return n < view->shape.rank ? view->strides[view->shape.rank - 1 - n] : 0;
}

/* In bits. What is staged will be dense by the time that the kernel sees it. */
static int64_t packed_stride(const struct builder *b, int index, int n)
{
    const struct launch_operand *operand = &b->plan->launch.operands[index];
    const struct view *view = operand->view;
    if (n == 0)
        return index == 0 || b->row_bits[index] == extent_from_end(b, 0);
    if (index == 0 && writes_flat_bits(b))
        return packed_stride(b, index, n - 1) * extent_from_end(b, n - 1);
    if (!operand->is_staged || stride_from_end(view, n) == 0)
        return 8 * stride_from_end(view, n);
    int64_t stride = 8L * dtype_size(view->dtype) * operand->n_words;
    for (int inner = 1; inner < n; inner++)
        stride *=
            stride_from_end(view, inner) ? view->shape.extents[view->shape.rank - 1 - inner] : 1;
    return stride;
}

/* Lists the axes that matter, innermost first, each counted from the last. */
static int order_axes(const struct builder *b, int *order)
{
    const struct launch *launch = &b->plan->launch;
    const struct view *leader = launch->operands[launch_leader(launch)].view;
    int n_axes = 0;
    for (int n = 0; n < b->shape.rank; n++) {
        if (extent_from_end(b, n) == 1 && !(n == 0 && has_rows_of_bits(b)))
            continue;
        int at = n_axes++;
        uint64_t step = (uint64_t)llabs(stride_from_end(leader, n)) - 1; /* so 0 goes outermost */
        for (; !launch->keeps_order && at > 0 &&
               (uint64_t)llabs(stride_from_end(leader, order[at - 1])) - 1 > step;
             at--)
            order[at] = order[at - 1];
        order[at] = n;
    }
    return n_axes;
}

/* Notes which operands have their blocks along the axis that is being added, `n` from the last. */
static bool mark_blocks(struct launch *launch, int n)
{
    bool *is_blocked = &launch->is_blocked[launch->rank];
    *is_blocked = false;
    for (int i = 0; i < launch->n_operands; i++) {
        const struct view *view = launch->operands[i].view;
        if (view->block && view->shape.rank - 1 - view->blocked_axis == n) {
            launch->operands[i].blocked_axis = launch->rank;
            *is_blocked = true;
        }
    }
    return *is_blocked;
}

static void merge_axes(const struct builder *b)
{
    struct launch *launch = &b->plan->launch;
    int order[MAX_RANK];
    int n_axes = order_axes(b, order);
    launch->rank = 0;
    for (int k = 0; k < n_axes; k++) {
        for (int i = 0; i < launch->n_operands; i++) {
            struct launch_operand *operand = &launch->operands[i];
            operand->strides[launch->rank] = operand->dtype == DTYPE_MASK
                                                 ? packed_stride(b, i, order[k])
                                                 : stride_from_end(operand->view, order[k]);
        }
        bool stays_apart = launch->has_blocks && (mark_blocks(launch, order[k]) ||
                                                  (k > 0 && launch->is_blocked[launch->rank - 1]));
        launch_add_axis(launch, extent_from_end(b, order[k]), k > 0 && !stays_apart);
    }
    if (launch->rank == 0)
        launch->extents[launch->rank++] = 1;
    for (int i = 0; i < launch->n_operands && launch->extents[0] == 1; i++) /* any stride will do */
        launch->operands[i].strides[0] = max_i64(dtype_size(launch->operands[i].dtype), 1);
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
    if (operand->is_buffered || operand->strides[0] == max_i64(dtype_size(operand->dtype), 1))
        return LAYOUT_CONTIGUOUS;
    if (operand->has_step_2)
        return LAYOUT_STEP_2;
    return operand->strides[0] == 0 ? LAYOUT_BROADCAST : LAYOUT_STRIDED;
}

/* The widest contiguous operand of a long row, or -1. malloc() aligns to 16 bytes, so every other
 * vector of AVX2 would span two cache lines, which costs a fill up to a sixth. */
static int choose_aligned(const struct builder *b)
{
    enum { MIN_ROW_BYTES = 32 << 10 };
    const struct launch *launch = &b->plan->launch;
    bool has_bits = launch->sink == SINK_BITS || b->has_packed_input || launch->keeps_mask;
    if (has_bits || launch->staging || launch->has_blocks || launch->n_elems <= MIN_CHUNK_ELEMS)
        return -1;
    int chosen = -1, widest = 0;
    for (int i = !sink_is_elementwise(launch->sink); i < launch->n_operands; i++) {
        int size = dtype_size(launch->operands[i].dtype);
        if (size > widest && launch->operands[i].strides[0] == size) {
            chosen = i;
            widest = size;
        }
    }
    return launch->extents[0] * widest >= MIN_ROW_BYTES ? chosen : -1;
}

static bool should_bake(const struct request *request, const struct launch *launch)
{
    int64_t n_cols = launch->extents[0];
    const struct record *record = request->record;
    bool is_generic =
        (!request->static_shape && record->dynamic_shape) || record->dynamic_compile_static;
    bool wanted =
        !is_generic || (n_cols <= SHORT_ROW && launch->n_elems >= MIN_SHORT_ROWS * n_cols);
    return wanted && !launch->staging && launch->aligned_operand < 0 && n_cols <= MAX_BAKED_COLS &&
           launch->n_elems % n_cols == 0;
}

/* A computed mask is worth saving between counting and writing once its inputs no longer fit the
 * cache. The bits must take whole bytes in each row, and less room than some input really has. */
static bool should_keep_mask(const struct plan *plan)
{
    const struct kernel_key *key = &plan->key;
    const struct launch *launch = &plan->launch;
    if (!sink_has_stream(key->sink) || launch->n_elems <= CHUNK_ELEMS ||
        (launch->rank > 1 && launch->extents[0] % 8) || key_is_uniform(key, key->mask))
        return false;
    if (key_has_narrow_mask(key))
        return false;
    for (int i = 1; i < launch->n_operands; i++)
        if (launch->operands[i].span.high - launch->operands[i].span.low >= launch->n_elems / 8)
            return true;
    return false;
}

static int find_kept_operand(const struct kernel_key *key)
{
    if (key->sink != SINK_STORE && key->sink != SINK_SCATTER)
        return 0;
    const struct key_node *kept = &key->nodes[key->value];
    if (key->sink == SINK_STORE && kept->op == NODE_SELECT)
        kept = &key->nodes[kept->args[1]];
    return kept->op == NODE_LOAD ? kept->detail : 0;
}

static void describe_operands(const struct builder *b)
{
    static const struct view nowhere = { .dtype = DTYPE_INT8 };
    struct launch *launch = &b->plan->launch;
    struct launch_operand *out = &launch->operands[0];
    out->view = sink_is_elementwise(launch->sink) ? launch->out : &nowhere;
    out->dtype = launch->sink == SINK_BITS ? DTYPE_MASK : out->view->dtype;
    for (int i = 0; i < launch->n_operands; i++) {
        struct launch_operand *operand = &launch->operands[i];
        if (i > 0)
            operand->view = &b->request->inputs[operand->input].view;
        operand->span = operand->view->span;
        operand->blocked_axis = -1;
        operand->is_buffered = operand->has_step_2 = false;
        launch->has_blocks |= operand->view->block != 0;
        operand->is_staged = operand->dtype == DTYPE_MASK &&
                             !(i == 0 && writes_flat_bits(b) ? view_is_contiguous(operand->view)
                                                             : view_has_dense_rows(operand->view));
        if (operand->is_staged)
            operand->n_words = i ? div_ceil(b->row_bits[i], 8L * dtype_size(operand->view->dtype))
                                 : operand->view->shape.extents[operand->view->shape.rank - 1];
    }
}

/* Whether the operands that move along a blocked axis all have there the output's own blocks. */
static bool share_blocks(const struct launch *launch, int axis, bool *are_all_blocked)
{
    bool same = true;
    *are_all_blocked = true;
    for (int i = 0; i < launch->n_operands; i++) {
        const struct launch_operand *operand = &launch->operands[i];
        if (operand->strides[axis] == 0)
            continue;
        *are_all_blocked &= operand->blocked_axis == axis;
        same &= operand->view->block == launch->operands[0].view->block;
    }
    return same && *are_all_blocked;
}

/* A ragged block runs as short rows, which is slow. So where every operand has padding there, that
 * is computed too, and cleared afterwards. Blocks of two sizes make every row short, and that is
 * baked. */
static NOT_INLINED bool plan_blocks(struct plan *plan, struct error *err)
{
    struct launch *launch = &plan->launch;
    int n_axes = launch->rank;
    for (int axis = 0; axis < launch->rank && !launch->keeps_order; axis++)
        n_axes += launch->is_blocked[axis] ? 2 : 0;
    if (n_axes > MAX_RANK)
        return fail(err, ERR_LIMIT,
                    "with their blocks the tensors have %d axes, and the limit is %d", n_axes,
                    MAX_RANK);

    bool are_all_blocked = false;
    int block = launch->operands[0].view->block;
    plan->key.has_rows = 1;
    plan->key.n_cols = 0;
    if (launch->keeps_order || launch->operands[0].blocked_axis != 0)
        return true;
    if (share_blocks(launch, 0, &are_all_blocked)) {
        launch->extents[0] = div_ceil(launch->extents[0], block) * block;
    } else if (are_all_blocked) {
        launch->extents[0] = div_ceil(launch->extents[0], MIN_BLOCK) * MIN_BLOCK;
        plan->key.n_cols = MIN_BLOCK;
    }
    launch->has_baked_rows = plan->key.n_cols != 0;
    return true;
}

bool layout_plan(const struct builder *b, struct error *err)
{
    struct kernel_key *key = &b->plan->key;
    struct launch *launch = &b->plan->launch;
    launch->sink = key->sink;
    launch->has_flat_bits = writes_flat_bits(b);
    /* Packed bits and streams follow row-major order. A store or a count may go in any. */
    launch->keeps_order =
        (key->sink != SINK_STORE && key->sink != SINK_COUNT) || b->has_packed_input;
    launch->has_blocks = launch->has_baked_rows = launch->is_short_row = false;
    launch->staging = STAGING_NONE;
    launch->aligned_operand = -1;
    describe_operands(b);
    if (launch->n_elems == 0)
        return true;
    if (launch->repeats.n_repeats) {
        lay_out_repeats(b->plan);
        return true;
    }
    launch->kept_operand = find_kept_operand(key);
    merge_axes(b);
    if (launch->has_flat_bits)
        trim_axes(launch);

    if (launch->rank > 1)
        staging_plan(launch);
    for (int i = 1; i < launch->n_operands; i++) {
        struct launch_operand *operand = &launch->operands[i];
        operand->has_step_2 = operand->strides[0] == 2L * dtype_size(operand->dtype) &&
                              operand->dtype != DTYPE_MASK && !operand->is_buffered &&
                              !launch->has_blocks && launch->rank < MAX_RANK;
        key->nodes[operand->node].form = classify(operand);
    }
    if (launch->has_flat_bits)
        key->out_layout =
            launch->rank > 1 && launch->extents[0] % 8 ? LAYOUT_STRIDED : LAYOUT_CONTIGUOUS;
    else if (sink_is_elementwise(key->sink))
        key->out_layout = classify(&launch->operands[0]);
    key->has_rows = launch->rank > 1 && launch->staging != STAGING_ROWS;
    key->keeps_mask = launch->keeps_mask = should_keep_mask(b->plan);
    launch->aligned_operand = choose_aligned(b);
    key->n_cols = should_bake(b->request, launch) ? (uint32_t)launch->extents[0] : 0;
    launch->has_baked_rows = key->n_cols && !launch->has_blocks;
    launch->is_short_row = key->sink == SINK_STORE && launch->rank == 1 &&
                           launch->n_elems <= MIN_CHUNK_ELEMS && !launch->n_sets &&
                           !b->has_packed_input && !launch->has_blocks &&
                           !view_is_formatted(launch->out);
    return !launch->has_blocks || plan_blocks(b->plan, err);
}
