/* A sweep on several threads. Each has a range of chunks of its own, the same in every pass and
 * call, so that it finds them in its cache. When that is done it helps with the others'. */
#include "runtime/cpu/pool.h"
#include "runtime/cpu/sweep.h"

enum {
    /* Waking a thread takes tens of microseconds, in which one core streams about this much. */
    MIN_BYTES_TO_WAKE = 2 << 20,
    MIN_BYTES_IF_AWAKE = 256 << 10,
    MAX_RANGES = 32,
};

/* The time that an element takes, as the bytes that could be streamed in it. */
static int64_t cost_in_bytes(const struct launch *launch)
{
    bool scatters_bytes = launch->sink == SINK_SCATTER && dtype_size(launch->out->dtype) == 1;
    int64_t n = scatters_bytes ? 3 : sink_has_stream(launch->sink) ? 8 : 0;
    for (int i = 0; i < launch->n_operands; i++)
        n += dtype_size(launch->operands[i].dtype);
    /* What a fill or a scatter keeps is most often the output itself. */
    if (launch->kept_operand)
        n -= dtype_size(launch->operands[launch->kept_operand].dtype);
    for (int i = 0; i < launch->n_sets; i++) {
        struct set_recipe recipe = launch->sets[i].recipe;
        int size = dtype_size(recipe.dtype);
        n += recipe.method != SET_TABLE ? size * (1 + (int)recipe.method) : size > 1 ? 24 : 0;
    }
    return max_i64(n, 1);
}

static int threads_repaid(const struct sweep *sweep, bool are_awake)
{
    int64_t min_bytes = are_awake ? MIN_BYTES_IF_AWAKE : MIN_BYTES_TO_WAKE;
    int64_t min_elems = max_i64(min_bytes / cost_in_bytes(sweep->launch), MIN_CHUNK_ELEMS);
    return (int)max_i64(1, min_i64(sweep->launch->n_elems / min_elems, sweep->limits->n_threads));
}

bool sweep_may_burst(const struct sweep *sweep)
{
    return sweep->limits->may_spin && sweep->limits->n_threads > 1 &&
           sweep->launch->n_elems > MIN_CHUNK_ELEMS && threads_repaid(sweep, true) > 1;
}

int sweep_threads(const struct sweep *sweep)
{
    bool is_alone = sweep->limits->n_threads == 1 || sweep->launch->n_elems <= MIN_CHUNK_ELEMS;
    return is_alone
               ? 1
               : (int)min_i64(threads_repaid(sweep, sweep->is_in_burst), sweep_n_chunks(sweep));
}

struct shared_sweep {
    const struct sweep *sweep;
    enum entry entry;
    int64_t *positions;
    int n_ranges;
    atomic_bool has_answer; /* of `any` or `all` */
    _Atomic int64_t n_selected;
    struct range {
        _Alignas(64) _Atomic int64_t next;
        int64_t end;
    } ranges[MAX_RANGES];
};

static int64_t run_chunk(const struct shared_sweep *shared, struct kernel_args *args, int64_t i)
{
    const struct launch *launch = shared->sweep->launch;
    int64_t start = 0;
    if (shared->positions && shared->entry == ENTRY_RUN) {
        start = shared->positions[i];
        if (launch->sink == SINK_COMPRESS) /* what follows is another thread's to write */
            args->limit = shared->positions[i + 1];
    }
    int64_t begin = sweep_chunk_start(launch, i), end = sweep_chunk_start(launch, i + 1);
    int64_t n = sweep_range(shared->sweep, args, shared->entry, begin, end, start) - start;
    if (shared->positions && shared->entry == ENTRY_COUNT)
        shared->positions[i + 1] = n;
    return n;
}

static void take_chunks(void *context, int number)
{
    struct shared_sweep *shared = context;
    const struct sweep *sweep = shared->sweep;
    struct kernel_args args = sweep->args;
    struct error err;
    int64_t n_selected = 0;
    for (int k = 0;
         k < shared->n_ranges && !shared->has_answer && launch_may_continue(sweep->limits, &err);) {
        struct range *range = &shared->ranges[(number + k) % shared->n_ranges];
        int64_t i = atomic_fetch_add_explicit(&range->next, 1, memory_order_relaxed);
        if (i >= range->end)
            k++;
        else
            n_selected += sweep->window ? window_run(sweep, &args, number, i, shared->positions)
                                        : run_chunk(shared, &args, i);
        if (n_selected && launch_stops_at_first(sweep->launch))
            shared->has_answer = true;
    }
    atomic_fetch_add_explicit(&shared->n_selected, n_selected, memory_order_relaxed);
}

bool sweep_parallel(struct sweep *sweep, enum entry entry, int64_t *positions, int64_t *n_selected,
                    struct error *err)
{
    int n_threads = sweep_threads(sweep), n_ranges = (int)min_i64(n_threads, MAX_RANGES);
    int64_t n_chunks = sweep_n_chunks(sweep);
    struct shared_sweep shared = { sweep, entry, positions, n_ranges };
    for (int k = 0; k < n_ranges; k++) {
        shared.ranges[k].next = n_chunks * k / n_ranges;
        shared.ranges[k].end = n_chunks * (k + 1) / n_ranges;
    }
    if (n_threads > 1)
        pool_run(n_threads, sweep->limits->may_spin, take_chunks, &shared);
    else /* leaving the pool to others */
        take_chunks(&shared, 0);
    /* Chunks are left over only when the sweep may not continue, and that never reverts. */
    for (int k = 0; k < n_ranges && !shared.has_answer; k++)
        if (shared.ranges[k].next < shared.ranges[k].end)
            return launch_may_continue(sweep->limits, err);
    for (int64_t i = 0; positions && entry == ENTRY_COUNT && i <= n_chunks; i++)
        positions[i] = i ? positions[i - 1] + positions[i] : 0;
    *n_selected = shared.n_selected;
    return true;
}
