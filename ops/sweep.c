#include "ops/sweep.h"

#include "base/system.h"
#include "ops/pool.h"

#include <inttypes.h>

/* Waking a thread takes tens of microseconds, in which one core streams about this much. */
enum { MIN_BYTES_PER_THREAD = 2 << 20 };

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
    struct view out = *sweep->launch->out;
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

int sweep_threads(const struct sweep *sweep)
{
    const struct launch *launch = sweep->launch;
    if (sweep->limits->n_threads == 1 || launch->n_elems <= CHUNK_ELEMS)
        return 1;
    int64_t bytes_per_elem = 0;
    for (int i = 0; i < launch->n_operands; i++)
        bytes_per_elem += dtype_size(launch->operands[i].dtype);
    int64_t repaid = launch->n_elems / (MIN_BYTES_PER_THREAD / max_i64(bytes_per_elem, 1));
    return (int)max_i64(1, min_i64(repaid, sweep->limits->n_threads));
}

/* Where chunk number `i` starts; past the last, at the end. No two chunks share a packed byte, and
 * rows short enough to be baked into a kernel are never cut. */
static int64_t chunk_start(const struct launch *launch, int64_t i)
{
    int64_t n_cols = launch->extents[0], start = i * CHUNK_ELEMS;
    if (n_cols <= MAX_BAKED_COLS) {
        start = i * (div_ceil(CHUNK_ELEMS / n_cols, 8) * 8 * n_cols);
    } else if (!launch->has_flat_bits) {
        int64_t n_in_row = div_ceil(n_cols, CHUNK_ELEMS);
        start = i / n_in_row * n_cols + i % n_in_row * CHUNK_ELEMS;
    }
    return min_i64(start, launch->n_elems);
}

int64_t sweep_n_chunks(const struct sweep *sweep)
{
    const struct launch *launch = sweep->launch;
    int64_t n_cols = launch->extents[0];
    if (n_cols > MAX_BAKED_COLS && !launch->has_flat_bits)
        return launch->n_elems / n_cols * div_ceil(n_cols, CHUNK_ELEMS);
    return div_ceil(launch->n_elems, chunk_start(launch, 1));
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

static int64_t run_range(const struct sweep *sweep, struct kernel_args *args, enum entry entry,
                         int64_t begin, int64_t end, int64_t position)
{
    while (begin < end) {
        aim(sweep, args, begin, end);
        args->position = position;
        position = sweep->kernel->entries[entry](args);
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
        *position = run_range(sweep, &sweep->args, entry, 0, launch->n_elems, 0);
        return true;
    }
    for (int64_t i = 0, begin = 0;
         begin < launch->n_elems && !(*position && launch_stops_at_first(launch));) {
        if (!launch_may_continue(sweep->limits, err))
            return false;
        int64_t end = chunk_start(launch, ++i);
        *position = run_range(sweep, &sweep->args, entry, begin, end, *position);
        begin = end;
    }
    return true;
}

struct shared_sweep {
    const struct sweep *sweep;
    enum entry entry;
    int64_t *positions;
    int64_t n_chunks;
    _Atomic int64_t next_chunk;
    _Atomic int64_t n_selected;
};

static void take_chunks(void *context)
{
    struct shared_sweep *shared = context;
    const struct sweep *sweep = shared->sweep;
    const struct launch *launch = sweep->launch;
    struct kernel_args args = sweep->args;
    struct error err;
    while (launch_may_continue(sweep->limits, &err)) {
        int64_t i = atomic_fetch_add_explicit(&shared->next_chunk, 1, memory_order_relaxed);
        if (i >= shared->n_chunks)
            break;
        int64_t start = 0;
        if (shared->positions && shared->entry == ENTRY_RUN) {
            start = shared->positions[i];
            if (launch->sink == SINK_COMPRESS) /* what follows is another thread's to write */
                args.limit = shared->positions[i + 1];
        }
        int64_t n = run_range(sweep, &args, shared->entry, chunk_start(launch, i),
                              chunk_start(launch, i + 1), start) -
                    start;
        if (shared->positions && shared->entry == ENTRY_COUNT)
            shared->positions[i + 1] = n;
        atomic_fetch_add_explicit(&shared->n_selected, n, memory_order_relaxed);
        if (n && launch_stops_at_first(launch))
            shared->next_chunk = shared->n_chunks;
    }
}

static bool sweep_parallel(struct sweep *sweep, enum entry entry, int n_threads, int64_t *positions,
                           int64_t *n_selected, struct error *err)
{
    struct shared_sweep shared = { sweep, entry, positions, sweep_n_chunks(sweep) };
    pool_run(n_threads, take_chunks, &shared);
    /* Chunks are left over only when the sweep may not continue, and that never reverts. */
    if (shared.next_chunk < shared.n_chunks)
        return launch_may_continue(sweep->limits, err);
    for (int64_t i = 0; positions && entry == ENTRY_COUNT && i <= shared.n_chunks; i++)
        positions[i] = i ? positions[i - 1] + positions[i] : 0;
    *n_selected = shared.n_selected;
    return true;
}

bool sweep_run(struct sweep *sweep, enum entry entry, int64_t *positions, int64_t *n_selected,
               struct error *err)
{
    const struct launch *launch = sweep->launch;
    int n_threads = sweep_threads(sweep);
    *n_selected = 0;
    if (launch->n_elems == 0)
        return true;
    if (launch->has_blocks && !launch->keeps_order)
        return sweep_in_parts(sweep, n_selected, err);
    if (positions || (n_threads > 1 && !sink_has_stream(launch->sink)))
        return sweep_parallel(sweep, entry, n_threads, positions, n_selected, err);
    return sweep_serial(sweep, entry, n_selected, err);
}
