#include "runtime/cpu/boxes.h"

#include "base/padding.h"
#include "runtime/cpu/image.h"

/* How many elements of the aligned operand, from `offset` bytes on, come before a cache line. */
static int64_t elems_before_line(const struct run *run, int64_t offset)
{
    enum { LINE_BYTES = 64 };
    int index = run->schedule->aligned_operand;
    if (index == NO_OPERAND)
        return 0;
    uint32_t n_bytes =
        -((uintptr_t)run->args.operands[index].data + (uintptr_t)offset) % LINE_BYTES;
    int shift = __builtin_ctz((unsigned)dtype_size(run->plan->operands[index].dtype));
    return n_bytes & ((1U << shift) - 1) ? 0 : n_bytes >> shift;
}

/* A kernel that has the length of a row compiled in takes only whole ones, and so does staging. */
static bool cuts_rows(const struct run *run)
{
    return run->axes->extents[0] > run->chunk_elems && !run->schedule->has_baked_rows &&
           !run->schedule->staging.kind;
}

int64_t chunk_start(const struct run *run, int64_t i)
{
    bool has_flat_bits = run->plan->outputs[0].has_flat_bits;
    int64_t n_cols = run->axes->extents[0], n_elems = run->chunk_elems, start = i * n_elems;
    if (!cuts_rows(run)) {
        int64_t unit = run->schedule->staging.kind ? MAX_TILE_ROWS : has_flat_bits ? 8 : 1;
        start = i * (div_ceil(n_elems, unit * n_cols) * unit * n_cols);
    } else if (run->axes->rank == 1) {
        start += i ? elems_before_line(run, 0) : 0; /* so only the first chunk is cut at a line */
    } else if (!has_flat_bits) {
        int64_t n_in_row = div_ceil(n_cols, n_elems);
        start = i / n_in_row * n_cols + i % n_in_row * n_elems;
    }
    return min_i64(start, run->axes->n_elems);
}

int64_t chunk_count(const struct run *run)
{
    int64_t n_cols = run->axes->extents[0], n_elems = run->axes->n_elems;
    if (cuts_rows(run) && !run->plan->outputs[0].has_flat_bits)
        return n_elems / n_cols * div_ceil(n_cols, run->chunk_elems);
    return div_ceil(n_elems, chunk_start(run, 1));
}

/* How far a box may go along an axis from index `i`: to its end, or to the end of a block. */
static int64_t reach(const struct axes *axes, int axis, int64_t i)
{
    int64_t n = axes->extents[axis] - i;
    return axes->has_blocks && axes->is_blocked[axis] ? min_i64(n, MIN_BLOCK - i % MIN_BLOCK) : n;
}

/* Aims `args` at the largest box that starts at element `begin` and stops by `end`. */
static void aim(const struct run *run, struct kernel_args *args, int64_t begin, int64_t end)
{
    const struct axes *axes = run->axes;
    args->first_index = begin;
    args->n_rows = 1;
    if (axes->rank == 1 && !axes->has_blocks) {
        for (int i = 0; i < axes->n_operands; i++)
            args->operands[i].offset = begin * run->strides[i][0];
        args->n_cols = end - begin;
        return;
    }
    int64_t index[MAX_RANK] = { 0 };
    int n_moved = 0;
    for (int64_t rest = begin; rest; rest /= axes->extents[n_moved++])
        index[n_moved] = rest % axes->extents[n_moved];

    for (int i = 0; i < axes->n_operands; i++) {
        args->operands[i].offset = 0;
        for (int axis = 0; axis < n_moved; axis++)
            args->operands[i].offset += run_offset(run, i, axis, index[axis]);
    }
    args->n_cols = min_i64(reach(axes, 0, index[0]), end - begin);
    if (axes->rank > 1 && args->n_cols == axes->extents[0])
        args->n_rows = min_i64(reach(axes, 1, index[1]), (end - begin) / args->n_cols);
}

/* Cuts the box down to one row, and that to what comes before the next cache line. */
static void stop_at_line(const struct run *run, struct kernel_args *args)
{
    int64_t n = elems_before_line(run, args->operands[run->schedule->aligned_operand].offset);
    args->n_rows = 1;
    if (n)
        args->n_cols = min_i64(args->n_cols, n);
}

/* Cuts the box down to what the nearest cache holds until its padding has been cleared. Blocks that
 * follow each other in every operand have become one row. */
static void stop_in_cache(const struct run *run, struct kernel_args *args)
{
    enum { MAX_BLOCKS = 256 };
    int64_t width = run->launch->axes->extents[0];
    args->n_rows = args->n_cols > width ? 1 : min_i64(args->n_rows, MAX_BLOCKS);
    args->n_cols = min_i64(args->n_cols, MAX_BLOCKS * width);
}

static void clear_rows(const struct run *run, const struct kernel_args *args)
{
    const struct kernel_operand *out = &args->operands[0];
    const struct view *view = run->plan->outputs[0].view;
    int64_t size = dtype_size(view->dtype), n_used = run->plan->axes.extents[0];
    clear_row_ends(out->data + out->offset + n_used * size, (view->block - n_used) * size,
                   args->n_rows * args->n_cols / run->launch->axes->extents[0],
                   args->n_rows > 1 ? out->row_stride : view->block * size);
}

int64_t boxes_run(const struct run *run, int thread, struct kernel_args *args, enum entry entry,
                  int64_t begin, int64_t end, int64_t position)
{
    const struct staging *staging = &run->schedule->staging;
    kernel_entry *code = image_entry(run->kernel, entry);
    while (begin < end && !(run->has_answer && *run->has_answer)) {
        aim(run, args, begin, end);
        if (run->schedule->aligned_operand != NO_OPERAND)
            stop_at_line(run, args);
        if (run->schedule->clears_rows)
            stop_in_cache(run, args);
        args->position = position;
        if (staging->kind == STAGING_BANDS)
            position = staging_run_bands(staging, run->plan, entry, code, args,
                                         run->bands + thread * staging->band_bytes);
        else
            position = staging->kind ? staging_run(staging, run->plan, code, args, run->has_answer)
                                     : code(args);
        if (run->schedule->clears_rows)
            clear_rows(run, args);
        if (run->has_answer && position > args->position)
            *run->has_answer = true;
        begin += args->n_rows * args->n_cols;
    }
    return position;
}
