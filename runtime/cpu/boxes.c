#include "runtime/cpu/boxes.h"

#include "runtime/cpu/image.h"

static int64_t chunk_elems(const struct run *run)
{
    int64_t n = CHUNK_ELEMS;
    while (n > MIN_CHUNK_ELEMS && 8 * n > run->axes->n_elems)
        n /= 2;
    return n;
}

/* A kernel that has the length of a row compiled in takes only whole ones, and so does staging. */
static bool cuts_rows(const struct run *run)
{
    return run->axes->extents[0] > chunk_elems(run) && !run->schedule->has_baked_rows &&
           !run->schedule->staging.kind;
}

int64_t chunk_start(const struct run *run, int64_t i)
{
    bool has_flat_bits = run->plan->outputs[0].has_flat_bits;
    int64_t n_cols = run->axes->extents[0], n_elems = chunk_elems(run), start = i * n_elems;
    if (!cuts_rows(run)) {
        int64_t unit = run->schedule->staging.kind ? MAX_TILE_ROWS : has_flat_bits ? 8 : 1;
        start = i * (div_ceil(n_elems, unit * n_cols) * unit * n_cols);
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
        return n_elems / n_cols * div_ceil(n_cols, chunk_elems(run));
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
    int64_t index[MAX_RANK] = { 0 };
    int n_moved = 0;
    for (int64_t rest = begin; rest; rest /= axes->extents[n_moved++])
        index[n_moved] = rest % axes->extents[n_moved];

    for (int i = 0; i < axes->n_operands; i++) {
        args->operands[i].offset = 0;
        for (int axis = 0; axis < n_moved; axis++)
            args->operands[i].offset += run_offset(run, i, axis, index[axis]);
    }
    args->first_index = begin;
    args->n_cols = min_i64(reach(axes, 0, index[0]), end - begin);
    args->n_rows = 1;
    if (axes->rank > 1 && args->n_cols == axes->extents[0])
        args->n_rows = min_i64(reach(axes, 1, index[1]), (end - begin) / args->n_cols);
}

/* Cuts the box down to one row, and that to what comes before the next cache line. */
static void stop_at_line(const struct run *run, struct kernel_args *args)
{
    enum { LINE_BYTES = 64 };
    int index = run->schedule->aligned_operand;
    const struct kernel_operand *operand = &args->operands[index];
    uint32_t n_bytes = -((uintptr_t)operand->data + (uintptr_t)operand->offset) % LINE_BYTES;
    uint32_t size = (uint32_t)dtype_size(run->plan->operands[index].dtype);
    args->n_rows = 1;
    if (n_bytes && n_bytes % size == 0)
        args->n_cols = min_i64(args->n_cols, n_bytes / size);
}

int64_t boxes_run(const struct run *run, struct kernel_args *args, enum entry entry, int64_t begin,
                  int64_t end, int64_t position)
{
    const struct staging *staging = &run->schedule->staging;
    kernel_entry *code = image_entry(run->kernel, entry);
    while (begin < end && !(run->has_answer && *run->has_answer)) {
        aim(run, args, begin, end);
        if (run->schedule->aligned_operand != NO_OPERAND)
            stop_at_line(run, args);
        args->position = position;
        position = staging->kind ? staging_run(staging, run->plan, code, args, run->has_answer)
                                 : code(args);
        if (run->has_answer && position > args->position)
            *run->has_answer = true;
        begin += args->n_rows * args->n_cols;
    }
    return position;
}
