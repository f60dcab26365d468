#include "runtime/cpu/batches.h"

#include "base/cleanup.h"

enum {
    PIECE_ELEMS = 32 << 10, /* that a thread should take at a time */
    ENOUGH_PIECES = 64,
    MIN_PART_ELEMS = 256,    /* of each result, so that merging the parts costs little */
    INTERLEAVED_COLS = 2048, /* of rows that share cache lines, so that the later rows find them */
};

static bool is_reduced(const struct axes *axes, int axis)
{
    return axes->reduced >> axis & 1;
}

/* The innermost axis that fills a strip, or else the longest. Where that is not the innermost of
 * all, the kernel gathers its lanes, which still beats taking them one by one. */
static int choose_cols(const struct axes *axes)
{
    int longest = 0;
    for (int axis = 0; axis < axes->rank && axes->extents[longest] < FOLD_LANES; axis++)
        longest = axes->extents[axis] > axes->extents[longest] ? axis : longest;
    return longest;
}

/* Columns that are kept need rows that are reduced. Reduced columns take the next axis, unless that
 * is reduced and short: then a box would be small, and so would its batch of one. */
static int choose_rows(const struct axes *axes, int cols)
{
    int first[2] = { NO_AXIS, NO_AXIS };
    for (int axis = 0; axis < axes->rank; axis++)
        if (axis != cols && first[is_reduced(axes, axis)] == NO_AXIS)
            first[is_reduced(axes, axis)] = axis;
    int kept = first[0], reduced = first[1];
    if (!is_reduced(axes, cols) || kept == NO_AXIS)
        return reduced;
    return reduced != NO_AXIS && reduced < kept && axes->extents[reduced] >= FOLD_LANES ? reduced
                                                                                        : kept;
}

static void list_axis(struct batching *batching, const struct axes *axes, int axis)
{
    if (is_reduced(axes, axis))
        batching->reduced[batching->n_reduced++] = axis;
    else
        batching->kept[batching->n_kept++] = axis;
}

static void choose_batches(struct batching *batching, const struct plan *plan)
{
    const struct axes *axes = &plan->axes;
    int axis = batching->batch_axis;
    int64_t extent = axis == NO_AXIS ? 1 : axes->extents[axis], length = batching->layout.capacity;
    /* Rows that lie apart gain nothing by being in one batch. */
    if (axis != NO_AXIS && axis > batching->col_axis)
        length = min_i64(length, div_ceil(PIECE_ELEMS, max_i64(plan->n_reduced, 1)));
    /* The batches are as even as whole strips allow, so that the last is no sliver. */
    length = div_ceil(extent, div_ceil(extent, length));
    if (axis == batching->col_axis)
        length = min_i64(div_ceil(length, FOLD_LANES) * FOLD_LANES, extent);
    batching->batch_length = length;
    batching->n_batches = plan->outputs[0].result.n_elems / extent * div_ceil(extent, length);
}

static void choose_parts(struct batching *batching, const struct plan *plan)
{
    int64_t least = max_i64(MIN_PART_ELEMS, PIECE_ELEMS / batching->batch_length);
    int64_t n =
        max_i64(min_i64(div_ceil(ENOUGH_PIECES, batching->n_batches), plan->n_reduced / least), 1);
    batching->part_length =
        div_ceil(div_ceil(max_i64(plan->n_reduced, 1), n), MIN_PART_ELEMS) * MIN_PART_ELEMS;
    batching->n_parts = max_i64(div_ceil(plan->n_reduced, batching->part_length), 1);
}

void batching_choose(struct batching *batching, const struct plan *plan)
{
    const struct axes *axes = &plan->axes;
    fold_layout_init(&batching->layout, plan->nodes, plan->n_nodes);
    int cols = choose_cols(axes), rows = choose_rows(axes, cols);
    batching->col_axis = cols;
    batching->row_axis = rows;
    bool keeps_rows = rows != NO_AXIS && !is_reduced(axes, rows);
    batching->batch_axis = !is_reduced(axes, cols) ? cols : keeps_rows ? rows : NO_AXIS;
    batching->n_kept = batching->n_reduced = 0;
    list_axis(batching, axes, cols);
    if (rows != NO_AXIS)
        list_axis(batching, axes, rows);
    for (int axis = 0; axis < axes->rank; axis++)
        if (axis != cols && axis != rows)
            list_axis(batching, axes, axis);
    batching->max_cols = rows != NO_AXIS && rows < cols ? INTERLEAVED_COLS : 2 * PIECE_ELEMS;
    choose_batches(batching, plan);
    choose_parts(batching, plan);
}
