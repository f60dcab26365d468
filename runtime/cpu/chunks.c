/* Each thread has a range of chunks of its own, the same in every pass and call, so that it finds
 * them in its cache. When those are done it helps with the others'. */
#include "runtime/cpu/chunks.h"

#include "runtime/cpu/boxes.h"
#include "runtime/cpu/pool.h"
#include "runtime/cpu/window.h"

enum {
    /* Waking a thread takes tens of microseconds, in which one core reads about this much. */
    MIN_BYTES_TO_WAKE = 2 << 20,
    MIN_BYTES_IF_AWAKE = 256 << 10,
    MAX_RANGES = 32,
};

/* The time that an element takes, as the bytes that could be read from memory in that time. */
static int64_t cost_in_bytes(const struct run *run)
{
    const struct plan *plan = run->plan;
    enum sink_sequence sequence = plan_sink(plan)->sequence;
    bool scatters_bytes = sequence == SEQUENCE_READ && dtype_size(plan->operands[0].dtype) == 1;
    int64_t n = scatters_bytes ? 3 : sequence != SEQUENCE_NONE ? 8 : 0;
    for (int i = 0; i < plan->axes.n_operands; i++)
        n += dtype_size(plan->operands[i].dtype);
    /* What a fill or a scatter keeps is most often the output itself. */
    if (run->schedule->kept_operand != NO_OPERAND)
        n -= dtype_size(plan->operands[run->schedule->kept_operand].dtype);
    for (int i = 0; i < plan->n_sets; i++) {
        enum set_method method = run->schedule->set_methods[i];
        int size = dtype_size(plan->sets[i].dtype);
        n += method != SET_TABLE ? size * (1 + (int)method) : size > 1 ? 24 : 0;
    }
    return max_i64(n, 1);
}

static int threads_repaid(const struct run *run, bool are_awake)
{
    int64_t min_bytes = are_awake ? MIN_BYTES_IF_AWAKE : MIN_BYTES_TO_WAKE;
    int64_t min_elems = max_i64(min_bytes / cost_in_bytes(run), MIN_CHUNK_ELEMS);
    return (int)max_i64(1, min_i64(run->axes->n_elems / min_elems, run->limits->n_threads));
}

static bool is_alone(const struct run *run)
{
    return run->limits->n_threads == 1 || run->axes->n_elems <= MIN_CHUNK_ELEMS;
}

bool chunks_may_burst(const struct run *run)
{
    return run->limits->may_spin && !is_alone(run) && threads_repaid(run, true) > 1;
}

int chunks_threads(const struct run *run)
{
    return is_alone(run) ? 1
                         : (int)min_i64(threads_repaid(run, run->is_in_burst), chunk_count(run));
}

static bool is_answered(const struct run *run)
{
    return run->has_answer && *run->has_answer;
}

static bool run_in_order(struct run *run, enum entry entry, int64_t *position, struct error *err)
{
    int64_t n_elems = run->axes->n_elems;
    if (!run->limits->cancelled && !run->limits->deadline_ns && !run->has_answer) {
        *position = boxes_run(run, &run->args, entry, 0, n_elems, 0);
        return true;
    }
    for (int64_t i = 0, begin = 0; begin < n_elems && !is_answered(run);) {
        if (!launch_may_continue(run->limits, err))
            return false;
        int64_t end = chunk_start(run, ++i);
        *position = boxes_run(run, &run->args, entry, begin, end, *position);
        begin = end;
    }
    return true;
}

struct shared_chunks {
    const struct run *run;
    enum entry entry;
    int64_t *positions;
    int n_ranges;
    _Atomic int64_t n_true;
    struct range {
        _Alignas(64) _Atomic int64_t next;
        int64_t end;
    } ranges[MAX_RANGES];
};

static int64_t run_chunk(const struct shared_chunks *shared, struct kernel_args *args, int64_t i)
{
    const struct run *run = shared->run;
    int64_t start = 0;
    if (shared->positions && shared->entry == ENTRY_RUN) {
        start = shared->positions[i];
        /* What follows is another thread's to write. */
        if (plan_sink(run->plan)->sequence == SEQUENCE_WRITTEN)
            args->limit = shared->positions[i + 1];
    }
    int64_t n =
        boxes_run(run, args, shared->entry, chunk_start(run, i), chunk_start(run, i + 1), start) -
        start;
    if (shared->positions && shared->entry == ENTRY_COUNT)
        shared->positions[i + 1] = n;
    return n;
}

static void take_chunks(void *context, int number)
{
    struct shared_chunks *shared = context;
    const struct run *run = shared->run;
    struct kernel_args args = run->args;
    struct error err;
    int64_t n_true = 0;
    for (int k = 0;
         k < shared->n_ranges && !is_answered(run) && launch_may_continue(run->limits, &err);) {
        struct range *range = &shared->ranges[(number + k) % shared->n_ranges];
        int64_t i = atomic_fetch_add_explicit(&range->next, 1, memory_order_relaxed);
        if (i >= range->end)
            k++;
        else
            n_true += run->window ? window_run(run, &args, number, i, shared->positions)
                                  : run_chunk(shared, &args, i);
    }
    atomic_fetch_add_explicit(&shared->n_true, n_true, memory_order_relaxed);
}

static NOT_INLINED bool run_shared(struct run *run, enum entry entry, int64_t *positions,
                                   int64_t *n_true, struct error *err)
{
    int n_threads = chunks_threads(run), n_ranges = (int)min_i64(n_threads, MAX_RANGES);
    int64_t n_chunks = chunk_count(run);
    struct shared_chunks shared = { run, entry, positions, n_ranges };
    for (int k = 0; k < n_ranges; k++) {
        shared.ranges[k].next = n_chunks * k / n_ranges;
        shared.ranges[k].end = n_chunks * (k + 1) / n_ranges;
    }
    if (n_threads > 1)
        pool_run(n_threads, run->limits->may_spin, take_chunks, &shared);
    else /* leaving the pool to others */
        take_chunks(&shared, 0);
    /* Chunks are left over only when the run may not continue, and that never reverts. */
    for (int k = 0; k < n_ranges && !is_answered(run); k++)
        if (shared.ranges[k].next < shared.ranges[k].end)
            return launch_may_continue(run->limits, err);
    for (int64_t i = 0; positions && entry == ENTRY_COUNT && i <= n_chunks; i++)
        positions[i] = i ? positions[i - 1] + positions[i] : 0;
    *n_true = shared.n_true;
    return true;
}

bool chunks_run(struct run *run, enum entry entry, int64_t *positions, int64_t *n_true,
                struct error *err)
{
    *n_true = 0;
    if (positions || (chunks_threads(run) > 1 && plan_sink(run->plan)->merge != MERGE_IN_ORDER))
        return run_shared(run, entry, positions, n_true, err);
    return run_in_order(run, entry, n_true, err);
}
