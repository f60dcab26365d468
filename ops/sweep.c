#include "ops/sweep.h"

#include "base/system.h"
#include "ops/pool.h"

/* Waking a sleeping thread takes tens of microseconds, in which one core streams about this much.
 */
enum { MIN_BYTES_PER_THREAD = 2 << 20 };

bool launch_may_continue(const struct launch_limits *limits, struct error *err)
{
    if (limits->cancelled && atomic_load_explicit(limits->cancelled, memory_order_relaxed))
        return fail(err, ERR_TIMEOUT, "the run was cancelled; the output is unspecified");
    if (limits->deadline_ns && now_ns() > limits->deadline_ns)
        return fail(err, ERR_TIMEOUT, "the run passed its deadline; the output is unspecified");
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

/* Rows short enough to be baked into a kernel are never cut, and no two chunks share a packed byte.
 */
static int64_t chunk_elems(const struct launch *launch)
{
    int64_t n_cols = launch->extents[0];
    if (n_cols > MAX_BAKED_COLS)
        return CHUNK_ELEMS;
    return div_ceil(CHUNK_ELEMS / n_cols, 8) * 8 * n_cols;
}

int64_t sweep_n_chunks(const struct sweep *sweep)
{
    return div_ceil(sweep->launch->n_elems, chunk_elems(sweep->launch));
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
            args->operands[i].offset += index[axis] * sweep->strides[i][axis];
    }
    args->n_cols = min_i64(launch->extents[0] - index[0], end - begin);
    args->n_rows = 1;
    if (launch->rank > 1 && args->n_cols == launch->extents[0])
        args->n_rows = min_i64(launch->extents[1] - index[1], (end - begin) / args->n_cols);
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

static bool sweep_in_chunks(struct sweep *sweep, enum entry entry, int64_t *position,
                            struct error *err)
{
    int64_t n_elems = sweep->launch->n_elems;
    bool is_watched = sweep->limits->cancelled || sweep->limits->deadline_ns;
    int64_t step = is_watched ? chunk_elems(sweep->launch) : n_elems;
    for (int64_t begin = 0; begin < n_elems; begin += step) {
        if (!launch_may_continue(sweep->limits, err))
            return false;
        *position =
            run_range(sweep, &sweep->args, entry, begin, min_i64(begin + step, n_elems), *position);
    }
    return true;
}

bool sweep_serial(struct sweep *sweep, enum entry entry, int64_t *position, struct error *err)
{
    const struct launch *launch = sweep->launch;
    if (launch->rank > 1 || launch->n_elems > CHUNK_ELEMS)
        return sweep_in_chunks(sweep, entry, position, err);

    /* One short row, where the general path's divisions would cost more than the kernel. */
    sweep->args.n_rows = 1;
    sweep->args.n_cols = launch->n_elems;
    sweep->args.position = *position;
    *position = sweep->kernel->entries[entry](&sweep->args);
    return true;
}

struct shared_sweep {
    const struct sweep *sweep;
    enum entry entry;
    int64_t *positions;
    _Atomic int64_t next_chunk;
};

static void take_chunks(void *context)
{
    struct shared_sweep *shared = context;
    const struct sweep *sweep = shared->sweep;
    struct kernel_args args = sweep->args;
    int64_t n_elems = sweep->launch->n_elems;
    int64_t step = chunk_elems(sweep->launch);
    struct error err;
    while (launch_may_continue(sweep->limits, &err)) {
        int64_t chunk = atomic_fetch_add_explicit(&shared->next_chunk, 1, memory_order_relaxed);
        int64_t begin = chunk * step;
        if (begin >= n_elems)
            break;
        int64_t unused = 0;
        int64_t *position = shared->positions ? &shared->positions[chunk] : &unused;
        *position = run_range(sweep, &args, shared->entry, begin, min_i64(begin + step, n_elems),
                              *position);
    }
}

bool sweep_parallel(const struct sweep *sweep, enum entry entry, int n_threads, int64_t *positions,
                    struct error *err)
{
    struct shared_sweep shared = { .sweep = sweep, .entry = entry, .positions = positions };
    pool_run(n_threads, take_chunks, &shared);
    /* Chunks are left over only when the sweep may not continue, and that never reverts. */
    return shared.next_chunk >= sweep_n_chunks(sweep) || launch_may_continue(sweep->limits, err);
}
