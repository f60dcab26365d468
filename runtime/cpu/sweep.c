#include "runtime/cpu/sweep.h"

#include "base/system.h"
#include "runtime/cpu/staging.h"

#include <inttypes.h>

struct temporary {
    struct temporary *next;
    _Alignas(16) char bytes[];
};

void sweep_fini(struct sweep *sweep)
{
    while (sweep->temporaries) {
        struct temporary *next = sweep->temporaries->next;
        free(sweep->temporaries);
        sweep->temporaries = next;
    }
}

void *sweep_allocate(struct sweep *sweep, int64_t size, struct error *err)
{
    struct temporary *temporary = malloc(sizeof *temporary + (size_t)size);
    if (!temporary) {
        error_set(err, ERR_MEMORY, "out of memory for %" PRId64 " bytes of working space", size);
        return NULL;
    }
    temporary->next = sweep->temporaries;
    sweep->temporaries = temporary;
    return temporary->bytes;
}

char *sweep_copy(struct sweep *sweep, const struct view *view, char *data, int64_t n_elems,
                 struct error *err)
{
    int64_t size = dtype_size(view->dtype);
    struct view placed = *view;
    placed.data = data;
    char *dense = sweep_allocate(sweep, n_elems * size, err);
    for (int64_t begin = 0; dense && begin < n_elems; begin += CHUNK_ELEMS) {
        if (!launch_may_continue(sweep->limits, err))
            return NULL;
        view_read(&placed, begin, min_i64(begin + CHUNK_ELEMS, n_elems), dense + begin * size);
    }
    return dense;
}

bool sweep_copy_out(const struct sweep *sweep, const char *dense, int64_t n_elems,
                    struct error *err)
{
    struct view out = *sweep_output(sweep);
    out.data = sweep->addresses->out;
    for (int64_t begin = 0; begin < n_elems; begin += CHUNK_ELEMS) {
        if (!launch_may_continue(sweep->limits, err))
            return false;
        view_write(&out, begin, min_i64(begin + CHUNK_ELEMS, n_elems),
                   dense + begin * dtype_size(out.dtype));
    }
    return true;
}

bool sweep_is_the_output(const struct sweep *sweep, int index)
{
    const struct launch *launch = sweep->launch;
    int size = dtype_size(launch->operands[index].dtype);
    if (sweep->args.operands[index].data != sweep->args.operands[0].data || size == 0 ||
        size != dtype_size(launch->operands[0].dtype))
        return false;
    for (int axis = 0; axis < launch->rank; axis++)
        if (sweep->strides[index][axis] != sweep->strides[0][axis] ||
            (launch->has_blocks && launch->is_blocked[axis] &&
             (sweep_offset(sweep, index, axis, MIN_BLOCK) !=
                  sweep_offset(sweep, 0, axis, MIN_BLOCK) ||
              sweep_offset(sweep, index, axis, 2L * MIN_BLOCK) !=
                  sweep_offset(sweep, 0, axis, 2L * MIN_BLOCK))))
            return false;
    return true;
}

static int64_t chunk_elems(const struct launch *launch)
{
    int64_t n = CHUNK_ELEMS;
    while (n > MIN_CHUNK_ELEMS && 8 * n > launch->n_elems)
        n /= 2;
    return n;
}

/* A kernel that has the length of a row compiled in takes only whole ones, and so do tiles. */
static bool cuts_rows(const struct launch *launch)
{
    return launch->extents[0] > chunk_elems(launch) && !launch->has_baked_rows && !launch->staging;
}

int64_t sweep_chunk_start(const struct launch *launch, int64_t i)
{
    int64_t n_cols = launch->extents[0], n_elems = chunk_elems(launch), start = i * n_elems;
    if (!cuts_rows(launch)) {
        int64_t unit = launch->staging ? MAX_TILE_ROWS : launch->has_flat_bits ? 8 : 1;
        start = i * (div_ceil(n_elems, unit * n_cols) * unit * n_cols);
    } else if (!launch->has_flat_bits) {
        int64_t n_in_row = div_ceil(n_cols, n_elems);
        start = i / n_in_row * n_cols + i % n_in_row * n_elems;
    }
    return min_i64(start, launch->n_elems);
}

int64_t sweep_n_chunks(const struct sweep *sweep)
{
    const struct launch *launch = sweep->launch;
    int64_t n_cols = launch->extents[0];
    if (cuts_rows(launch) && !launch->has_flat_bits)
        return launch->n_elems / n_cols * div_ceil(n_cols, chunk_elems(launch));
    return div_ceil(launch->n_elems, sweep_chunk_start(launch, 1));
}

/* How far a box may go along an axis from index `i`: to its end, or to the end of a block. */
static int64_t reach(const struct launch *launch, int axis, int64_t i)
{
    int64_t n = launch->extents[axis] - i;
    return launch->has_blocks && launch->is_blocked[axis] ? min_i64(n, MIN_BLOCK - i % MIN_BLOCK)
                                                          : n;
}

/* Aims `args` at the largest box that starts at element `begin` and stops by `end`. */
static void aim(const struct sweep *sweep, struct kernel_args *args, int64_t begin, int64_t end)
{
    const struct launch *launch = sweep->launch;
    int64_t index[MAX_RANK] = { 0 };
    int n_moved = 0;
    for (int64_t rest = begin; rest; rest /= launch->extents[n_moved++])
        index[n_moved] = rest % launch->extents[n_moved];

    for (int i = 0; i < launch->n_operands; i++) {
        args->operands[i].offset = 0;
        for (int axis = 0; axis < n_moved; axis++)
            args->operands[i].offset += sweep_offset(sweep, i, axis, index[axis]);
    }
    args->first_index = begin;
    args->n_cols = min_i64(reach(launch, 0, index[0]), end - begin);
    args->n_rows = 1;
    if (launch->rank > 1 && args->n_cols == launch->extents[0])
        args->n_rows = min_i64(reach(launch, 1, index[1]), (end - begin) / args->n_cols);
}

/* Cuts the box down to one row, and that to what comes before the next cache line. */
static void stop_at_line(const struct launch *launch, struct kernel_args *args)
{
    enum { LINE_BYTES = 64 };
    const struct kernel_operand *operand = &args->operands[launch->aligned_operand];
    uint32_t n_bytes = -((uintptr_t)operand->data + (uintptr_t)operand->offset) % LINE_BYTES;
    uint32_t size = (uint32_t)dtype_size(launch->operands[launch->aligned_operand].dtype);
    args->n_rows = 1;
    if (n_bytes && n_bytes % size == 0)
        args->n_cols = min_i64(args->n_cols, n_bytes / size);
}

int64_t sweep_range(const struct sweep *sweep, struct kernel_args *args, enum entry entry,
                    int64_t begin, int64_t end, int64_t position)
{
    while (begin < end) {
        aim(sweep, args, begin, end);
        if (sweep->launch->aligned_operand >= 0)
            stop_at_line(sweep->launch, args);
        args->position = position;
        kernel_entry *run = sweep->kernel->entries[entry];
        position = sweep->launch->staging ? staging_run(sweep->launch, run, args) : run(args);
        begin += args->n_rows * args->n_cols;
    }
    return position;
}

static bool sweep_serial(struct sweep *sweep, enum entry entry, int64_t *position,
                         struct error *err)
{
    const struct launch *launch = sweep->launch;
    if (!sweep->limits->cancelled && !sweep->limits->deadline_ns &&
        !launch_stops_at_first(launch)) {
        *position = sweep_range(sweep, &sweep->args, entry, 0, launch->n_elems, 0);
        return true;
    }
    for (int64_t i = 0, begin = 0;
         begin < launch->n_elems && !(*position && launch_stops_at_first(launch));) {
        if (!launch_may_continue(sweep->limits, err))
            return false;
        int64_t end = sweep_chunk_start(launch, ++i);
        *position = sweep_range(sweep, &sweep->args, entry, begin, end, *position);
        begin = end;
    }
    return true;
}

bool sweep_run(struct sweep *sweep, enum entry entry, int64_t *positions, int64_t *n_selected,
               struct error *err)
{
    const struct launch *launch = sweep->launch;
    *n_selected = 0;
    if (launch->n_elems == 0)
        return true;
    if (launch->has_blocks && !launch->keeps_order)
        return sweep_in_parts(sweep, n_selected, err);
    if (positions || (sweep_threads(sweep) > 1 && !sink_has_stream(launch->sink)))
        return sweep_parallel(sweep, entry, positions, n_selected, err);
    return sweep_serial(sweep, entry, n_selected, err);
}
