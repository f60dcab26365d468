#include "runtime/cpu/schedule.h"

#include "runtime/set_buckets.h"

enum { MIN_SPLIT_ROW_BYTES = 32 << 10 };

/* The launch's axes, for changing. */
static NOT_INLINED struct axes *own_axes(struct launch *launch, struct schedule *schedule)
{
    const struct axes *planned = &launch->plan->axes;
    memcpy(&schedule->axes, planned,
           offsetof(struct axes, strides) + (size_t)planned->n_operands * sizeof *planned->strides);
    launch->axes = &schedule->axes;
    return &schedule->axes;
}

/* A list costs a comparison for each member and register. A table of bytes fits in registers. */
static enum set_method choose_method(const struct plan_set *set)
{
    int64_t n_members = set->members.n_elems, size = dtype_size(set->dtype);
    if (n_members <= set_method_length(SET_LIST_4))
        return SET_LIST_4;
    if (size == 1 || n_members > MAX_BUCKETED_MEMBERS)
        return SET_TABLE;
    return n_members <= set_method_length(SET_LIST_8) && size < 8 ? SET_LIST_8 : SET_BUCKETS;
}

static NOT_INLINED void choose_methods(struct launch *launch, struct schedule *schedule)
{
    for (struct node *node = launch->key.nodes; node < launch->key.nodes + launch->key.n_nodes;
         node++)
        if (node->op == NODE_MEMBER)
            node->form = schedule->set_methods[node->detail] =
                choose_method(&launch->plan->sets[node->detail]);
}

static enum layout choose_layout(const struct launch *launch, int index, int axis)
{
    const struct plan *plan = launch->plan;
    const struct axes *axes = launch->axes;
    int64_t stride = axes->strides[index][axis], size = dtype_size(plan->operands[index].dtype);
    if (stride == max_i64(size, 1) || staging_has(&schedule_of(launch)->staging, index))
        return LAYOUT_CONTIGUOUS;
    /* Should such an input have to be copied, the copy takes an axis more. */
    if (size && stride == 2 * size && index >= plan->n_outputs && !axes->has_blocks &&
        axes->rank < MAX_RANK)
        return LAYOUT_STEP_2;
    return stride == 0 ? LAYOUT_BROADCAST : LAYOUT_STRIDED;
}

static void choose_layouts(struct launch *launch)
{
    const struct plan *plan = launch->plan;
    const struct axes *axes = launch->axes;
    struct kernel_key *key = &launch->key;
    for (int i = plan->n_outputs; i < axes->n_operands; i++)
        key->nodes[plan->operands[i].node].form = choose_layout(launch, i, 0);
    for (int i = 0; i < plan->n_outputs && sink_has_operand(plan_sink(plan)); i++) {
        bool splits_bytes =
            plan->outputs[i].has_flat_bits && axes->rank > 1 && axes->extents[0] % 8;
        key->outputs[i].layout = splits_bytes ? LAYOUT_STRIDED : choose_layout(launch, i, 0);
    }
}

static bool has_bits(const struct plan *plan)
{
    bool found = false;
    for (int i = 0; i < plan->axes.n_operands; i++)
        found |= plan->operands[i].dtype == DTYPE_MASK;
    return found;
}

/* Prefetching gains a tenth or more, but in a cache it would lose as much. Streaming starts later,
 * since two threads keep much of 32 MiB in their caches. */
static enum distance choose_distance(const struct plan *plan)
{
    enum { MIN_FAR_BYTES = 32 << 20, MIN_STREAMED_BYTES = 40 << 20 };
    const struct axes *axes = &plan->axes;
    if (axes->n_elems <= CHUNK_ELEMS)
        return DISTANCE_NEAR;
    double n_bytes = 0;
    for (int i = 0; i < axes->n_operands; i++) {
        const struct view *view = plan->operands[i].view;
        int64_t spanned = view->span.high - view->span.low;
        n_bytes += (double)(view->block ? spanned : min_i64(view_dense_bytes(view), spanned));
    }
    int size = dtype_size(plan->operands[0].dtype);
    if (n_bytes >= MIN_STREAMED_BYTES && sink_only_stores(plan_sink(plan)) &&
        plan->n_outputs == 1 && axes->strides[0][0] == size &&
        axes->extents[0] * size >= MIN_SPLIT_ROW_BYTES && host_streams_quickly())
        return DISTANCE_STREAMED;
    return n_bytes >= MIN_FAR_BYTES || axes->n_elems >= MIN_FAR_ELEMS ? DISTANCE_FAR
                                                                      : DISTANCE_NEAR;
}

/* The widest contiguous operand of a long row, or an output that is streamed. malloc() aligns to 16
 * bytes, so every other vector of AVX2 would span two cache lines, which costs a fill up to a
 * sixth. */
static int choose_aligned(const struct launch *launch)
{
    const struct plan *plan = launch->plan;
    const struct axes *axes = launch->axes;
    if (axes->n_elems <= MIN_CHUNK_ELEMS || has_bits(plan) || launch->key.keeps_mask ||
        schedule_of(launch)->staging.kind || axes->has_blocks)
        return NO_OPERAND;
    if (schedule_of(launch)->distance == DISTANCE_STREAMED)
        return 0;
    int chosen = NO_OPERAND, widest = 0;
    for (int i = sink_has_operand(plan_sink(plan)) ? 0 : plan->n_outputs; i < axes->n_operands;
         i++) {
        int size = dtype_size(plan->operands[i].dtype);
        if (size > widest && axes->strides[i][0] == size) {
            chosen = i;
            widest = size;
        }
    }
    return axes->extents[0] * widest >= MIN_SPLIT_ROW_BYTES ? chosen : NO_OPERAND;
}

/* Up to SHORT_ROW elements, a row's loops cost more than its elements do, so its length is baked
 * even unasked. But not for so few rows that they would never repay the compile. And never for
 * repeats, where one kernel serves every value of the attributes. */
static bool should_bake(const struct launch *launch)
{
    enum { SHORT_ROW = 8, MIN_SHORT_ROWS = 8192 };
    const struct schedule *schedule = schedule_of(launch);
    int64_t n_cols = launch->axes->extents[0], n_elems = launch->axes->n_elems;
    bool is_wanted =
        launch->plan->is_static || (n_cols <= SHORT_ROW && n_elems >= MIN_SHORT_ROWS * n_cols);
    return is_wanted && !schedule->staging.kind && schedule->aligned_operand == NO_OPERAND &&
           n_cols <= MAX_BAKED_COLS && n_elems % n_cols == 0 && !launch->axes->has_blocks &&
           !launch->plan->has_repeats;
}

/* A computed mask is worth saving between counting and writing once its inputs no longer fit the
 * cache, or sooner if its functions are costly. The bits must take whole bytes in each row, and
 * less room than some input really has. */
static bool should_keep_mask(const struct launch *launch)
{
    enum { COSTLY = 16, MIN_COSTLY_ELEMS = 1024 };
    const struct plan *plan = launch->plan;
    const struct axes *axes = launch->axes;
    const struct node *nodes = launch->key.nodes;
    int mask = plan->outputs[0].mask;
    bool is_costly =
        axes->n_elems >= MIN_COSTLY_ELEMS && nodes_function_cost(nodes, mask + 1) >= COSTLY;
    if (plan_sink(plan)->n_passes == 1 || (axes->n_elems <= CHUNK_ELEMS && !is_costly) ||
        (axes->rank > 1 && axes->extents[0] % 8) || node_is_uniform(nodes, mask) ||
        node_is_narrow_mask(nodes, mask))
        return false;
    for (int i = plan->n_outputs; i < axes->n_operands; i++) {
        struct span span = plan->operands[i].view->span;
        if (span.high - span.low >= axes->n_elems / 8)
            return true;
    }
    return false;
}

/* A sink that takes a mask writes its value where that is false. Otherwise the value may be a
 * choice, which does the same with its second side. */
static int find_kept_operand(const struct plan *plan)
{
    if (plan_sink(plan)->result != RESULT_ELEMENTS || plan->n_outputs > 1)
        return NO_OPERAND;
    const struct node *kept = &plan->nodes[plan->outputs[0].value];
    if (!plan_sink(plan)->takes_mask && kept->op == NODE_CHOOSE)
        kept = &plan->nodes[kept->args[1]];
    return kept->op == NODE_LOAD ? kept->detail : NO_OPERAND;
}

static bool has_short_sequence(const struct plan *plan)
{
    const struct plan_output *output = &plan->outputs[0];
    return output->sink->sequence != SEQUENCE_NONE && !output->view->is_swapped &&
           plan->axes.n_elems * dtype_size(output->view->dtype) <= MAX_SHORT_SEQUENCE_BYTES &&
           !has_bits(plan) &&
           (!plan_compresses(plan) || !(output->only_counts || output->has_axis ||
                                        (output->writes_coordinates && plan->shape.rank != 1)));
}

static bool is_short_row(const struct plan *plan)
{
    bool only_stores = sink_only_stores(plan_sink(plan)) && !plan->keeps_order;
    return plan->n_outputs == 1 && plan->axes.rank == 1 && plan->axes.n_elems <= MIN_CHUNK_ELEMS &&
           !plan->has_repeats && !plan->axes.has_blocks &&
           !view_is_formatted(plan->outputs[0].view) && (only_stores || has_short_sequence(plan));
}

/* Whether the operands that move along the rows all have their blocks there, and whether those are
 * all as long as the first output's. */
static bool share_blocks(const struct plan *plan, bool *are_all_blocked)
{
    bool are_as_long = true;
    *are_all_blocked = true;
    for (int i = 0; i < plan->axes.n_operands; i++) {
        if (plan->axes.strides[i][0] == 0)
            continue;
        *are_all_blocked &= plan->axes.blocked_axis[i] == 0;
        are_as_long &= plan->operands[i].view->block == plan->operands[0].view->block;
    }
    return are_as_long && *are_all_blocked;
}

/* Whether the only output has so few channels that one block holds them and one row computes them,
 * and has no other padding. */
static bool pads_only_rows(const struct launch *launch)
{
    const struct plan *plan = launch->plan;
    const struct view *out = plan->outputs[0].view;
    if (plan->n_outputs > 1 || plan_sink(plan)->result != RESULT_ELEMENTS ||
        launch->axes->extents[0] != (schedule_of(launch)->has_baked_rows ? MIN_BLOCK : out->block))
        return false;
    int64_t n_rows = plan->axes.n_elems / plan->axes.extents[0];
    return plan->axes.extents[0] < out->block &&
           out->span.high == n_rows * out->block * dtype_size(out->dtype);
}

/* A ragged block runs as short rows, which is slow. So where every operand has padding there, that
 * is computed too, and cleared afterwards. Blocks of two sizes make every row short, and that is
 * baked. */
static NOT_INLINED bool schedule_blocks(struct launch *launch, struct schedule *schedule,
                                        struct error *err)
{
    const struct plan *plan = launch->plan;
    int n_axes = plan->axes.rank;
    for (int axis = 0; axis < plan->axes.rank && !plan->keeps_order; axis++)
        n_axes += plan->axes.is_blocked[axis] ? 2 : 0;
    if (n_axes > MAX_RANK)
        return fail(err, ERR_LIMIT,
                    "with their blocks the tensors have %d axes, and the limit is %d", n_axes,
                    MAX_RANK);

    launch->key.has_rows = 1;
    if (plan->keeps_order || plan->axes.blocked_axis[0] != 0)
        return true;
    bool are_all_blocked = false;
    int64_t n_cols = plan->axes.extents[0], block = plan->operands[0].view->block;
    if (share_blocks(plan, &are_all_blocked)) {
        own_axes(launch, schedule)->extents[0] = div_ceil(n_cols, block) * block;
    } else if (are_all_blocked) {
        own_axes(launch, schedule)->extents[0] = div_ceil(n_cols, MIN_BLOCK) * MIN_BLOCK;
        launch->key.n_cols = MIN_BLOCK;
        schedule->has_baked_rows = true;
    }
    schedule->clears_rows = are_all_blocked && pads_only_rows(launch);
    return true;
}

static void swap(int64_t *values, int a, int b)
{
    int64_t kept = values[a];
    values[a] = values[b];
    values[b] = kept;
}

/* Tiles lie across the first two axes, so the one along which an input lies becomes the second. */
static NOT_INLINED void choose_staging(struct launch *launch, struct schedule *schedule)
{
    if (has_bits(launch->plan) || launch->axes->has_blocks)
        return;
    int axis = staging_choose(launch->plan, &schedule->staging);
    if (axis == 1)
        return;
    struct axes *axes = own_axes(launch, schedule);
    swap(axes->extents, 1, axis);
    for (int i = 0; i < axes->n_operands; i++)
        swap(axes->strides[i], 1, axis);
}

/* An output that has a value for each result is written a batch at a time, along the batch's axis.
 */
static NOT_INLINED void schedule_fold(struct launch *launch, struct schedule *schedule)
{
    const struct plan *plan = launch->plan;
    struct kernel_key *key = &launch->key;
    struct batching *batching = &schedule->batching;
    batching_choose(batching, plan);
    key->folds_columns = batching->batch_axis == batching->col_axis;
    for (int i = plan->n_outputs; i < plan->axes.n_operands; i++)
        key->nodes[plan->operands[i].node].form = choose_layout(launch, i, batching->col_axis);
    for (int i = 0; i < plan->n_outputs; i++) {
        int axis = sink_folds(plan->outputs[i].sink) ? batching->batch_axis : batching->col_axis;
        bool is_strided = axis != NO_AXIS && choose_layout(launch, i, axis) == LAYOUT_STRIDED;
        key->outputs[i].layout = is_strided ? LAYOUT_STRIDED : LAYOUT_CONTIGUOUS;
    }
}

static HOT_PATH NOT_INLINED bool schedule_in_full(struct launch *launch, struct schedule *schedule,
                                                  struct error *err)
{
    const struct plan *plan = launch->plan;
    struct kernel_key *key = &launch->key;
    schedule->distance = choose_distance(plan);
    if (sink_folds(plan_sink(plan))) {
        schedule_fold(launch, schedule);
        return true;
    }
    if (plan->axes.rank > 1)
        choose_staging(launch, schedule);
    choose_layouts(launch);
    key->has_rows =
        (plan->axes.rank > 1 || plan->has_repeats) && schedule->staging.kind != STAGING_ROWS;
    key->keeps_mask = should_keep_mask(launch);
    schedule->aligned_operand = choose_aligned(launch);
    schedule->has_baked_rows = should_bake(launch);
    key->n_cols = schedule->has_baked_rows ? (uint32_t)plan->axes.extents[0] : 0;
    return !plan->axes.has_blocks || schedule_blocks(launch, schedule, err);
}

HOT_PATH bool schedule_make(struct launch *launch, struct error *err)
{
    const struct plan *plan = launch->plan;
    struct schedule *schedule = (struct schedule *)launch->schedule;
    schedule->is_short_row = schedule->clears_rows = false;
    schedule->distance = DISTANCE_NEAR;
    schedule->aligned_operand = NO_OPERAND;
    schedule->staging = (struct staging){ STAGING_NONE };
    if (plan_is_empty(plan))
        return true;

    if (plan->n_sets)
        choose_methods(launch, schedule);
    schedule->kept_operand = find_kept_operand(plan);
    schedule->is_short_row = is_short_row(plan);
    /* For a small call, the full schedule would take longer than the kernel does. */
    if (schedule->is_short_row) {
        choose_layouts(launch);
        schedule->has_baked_rows = plan->is_static;
        launch->key.n_cols = plan->is_static ? (uint32_t)plan->axes.n_elems : 0;
        return true;
    }
    return schedule_in_full(launch, schedule, err);
}
