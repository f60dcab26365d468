#include "runtime/cpu/chunks.h"

#include "runtime/cpu/boxes.h"
#include "runtime/cpu/shares.h"
#include "runtime/cpu/window.h"

int64_t chunks_element_cost(const struct launch *launch)
{
    const struct plan *plan = launch->plan;
    const struct schedule *schedule = schedule_of(launch);
    enum sink_sequence sequence = plan_sink(plan)->sequence;
    bool scatters_bytes = sequence == SEQUENCE_READ && dtype_size(plan->operands[0].dtype) == 1;
    int64_t n = scatters_bytes ? 3 : sequence != SEQUENCE_NONE ? 8 : 0;
    for (int i = 0; i < plan->axes.n_operands; i++)
        n += dtype_size(plan->operands[i].dtype);
    /* What a fill or a scatter keeps is most often the output itself. */
    if (schedule->kept_operand != NO_OPERAND)
        n -= dtype_size(plan->operands[schedule->kept_operand].dtype);
    for (int i = 0; i < plan->n_sets; i++) {
        enum set_method method = schedule->set_methods[i];
        int size = dtype_size(plan->sets[i].dtype);
        n += method != SET_TABLE ? size * (1 + (int)method) : size > 1 ? 24 : 0;
    }
    /* An instruction takes a register in about the time that a quarter of one takes to read. */
    int64_t computed = 0;
    for (int i = 0; i < plan->n_nodes; i++)
        computed += (int64_t)node_function_cost(&plan->nodes[i]) * dtype_size(plan->nodes[i].dtype);
    return max_i64(n + computed / 4, 1);
}

static int threads_repaid(const struct run *run, bool are_awake)
{
    int64_t n_elems = run->axes->n_elems;
    int n = shares_threads((double)n_elems * (double)chunks_element_cost(run->launch), are_awake,
                           run->limits);
    return (int)min_i64(n, max_i64(n_elems / MIN_CHUNK_ELEMS, 1));
}

static bool is_alone(const struct run *run)
{
    return run->limits->n_threads == 1 || run->axes->n_elems <= MIN_CHUNK_ELEMS;
}

bool chunks_may_burst(const struct run *run)
{
    return run->limits->may_spin && !is_alone(run) && threads_repaid(run, true) > 1;
}

/* Threads that finish early help the others, so each needs several chunks. But moving a chunk to
 * another core's cache takes longer than computing it, so a light run has just one for each. */
void chunks_divide(struct run *run)
{
    enum { MAX_LIGHT_BYTES = 1 << 20, MIN_CHUNKS = 8, ALIGNED_ELEMS = 64 };
    int64_t n_elems = run->axes->n_elems, n = CHUNK_ELEMS;
    while (n > MIN_CHUNK_ELEMS && MIN_CHUNKS * n > n_elems)
        n /= 2;
    int n_threads = is_alone(run) ? 1 : threads_repaid(run, run->is_in_burst);
    if (n_threads > 1 && n < CHUNK_ELEMS && n_elems <= n_threads * (int64_t)CHUNK_ELEMS &&
        n_elems * chunks_element_cost(run->launch) <= n_threads * (int64_t)MAX_LIGHT_BYTES)
        n = div_ceil(n_elems, (int64_t)n_threads * ALIGNED_ELEMS) * ALIGNED_ELEMS;
    run->chunk_elems = n;
    bool takes_chunks = n_threads > 1 && !sink_folds(plan_sink(run->plan));
    run->n_threads = takes_chunks ? (int)min_i64(n_threads, chunk_count(run)) : n_threads;
}

bool chunks_allocate_bands(struct run *run, struct error *err)
{
    const struct staging *staging = &run->schedule->staging;
    return staging->kind != STAGING_BANDS ||
           (run->bands = run_allocate(run, staging->band_bytes * run->n_threads, err));
}

static bool is_answered(const struct run *run)
{
    return run->has_answer && *run->has_answer;
}

static bool run_in_order(struct run *run, enum entry entry, int64_t *position, struct error *err)
{
    int64_t n_elems = run->axes->n_elems;
    if (!launch_may_be_stopped(run->limits) && !run->has_answer) {
        *position = boxes_run(run, 0, &run->args, entry, 0, n_elems, 0);
        return true;
    }
    for (int64_t i = 0, begin = 0; begin < n_elems && !is_answered(run);) {
        if (!launch_may_continue(run->limits, err))
            return false;
        int64_t end = chunk_start(run, ++i);
        *position = boxes_run(run, 0, &run->args, entry, begin, end, *position);
        begin = end;
    }
    return true;
}

static void finish_stores(const struct run *run)
{
    if (run->args.distance == DISTANCE_STREAMED)
        cpu_finish_stores();
}

struct shared_chunks {
    const struct run *run;
    enum entry entry;
    int64_t *positions;
    _Atomic int64_t n_true;
    struct shares shares;
};

static int64_t run_chunk(const struct shared_chunks *shared, int thread, struct kernel_args *args,
                         int64_t i)
{
    const struct run *run = shared->run;
    int64_t start = 0;
    if (shared->positions && shared->entry == ENTRY_RUN) {
        start = shared->positions[i];
        /* What follows is another thread's to write. */
        if (plan_sink(run->plan)->sequence == SEQUENCE_WRITTEN)
            args->limit = shared->positions[i + 1];
    }
    int64_t n = boxes_run(run, thread, args, shared->entry, chunk_start(run, i),
                          chunk_start(run, i + 1), start) -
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
    int64_t n_true = 0, i;
    for (int n_emptied = 0; !is_answered(run) && (i = shares_take(&shared->shares, number,
                                                                  &n_emptied, run->limits)) >= 0;)
        n_true += run->window ? window_run(run, &args, number, i, shared->positions)
                              : run_chunk(shared, number, &args, i);
    finish_stores(run);
    if (n_true)
        atomic_fetch_add_explicit(&shared->n_true, n_true, memory_order_relaxed);
}

static NOT_INLINED bool run_shared(struct run *run, enum entry entry, int64_t *positions,
                                   int64_t *n_true, struct error *err)
{
    int64_t n_chunks = chunk_count(run);
    struct shared_chunks shared; /* no initialiser, which would clear every range */
    shared.run = run;
    shared.entry = entry;
    shared.positions = positions;
    atomic_init(&shared.n_true, 0);
    if (!shares_run(&shared.shares, n_chunks, run->n_threads, run->limits, take_chunks, &shared,
                    err) &&
        !is_answered(run))
        return false;
    for (int64_t i = 0; positions && entry == ENTRY_COUNT && i <= n_chunks; i++)
        positions[i] = i ? positions[i - 1] + positions[i] : 0;
    *n_true = shared.n_true;
    return true;
}

bool chunks_run(struct run *run, enum entry entry, int64_t *positions, int64_t *n_true,
                struct error *err)
{
    *n_true = 0;
    if (positions || (run->n_threads > 1 && plan_sink(run->plan)->merge != MERGE_IN_ORDER))
        return run_shared(run, entry, positions, n_true, err);
    bool ok = run_in_order(run, entry, n_true, err);
    finish_stores(run);
    return ok;
}
