#include "runtime/cpu/shares.h"

#include "base/cleanup.h"
#include "runtime/cpu/pool.h"

enum {
    /* Waking a thread takes tens of microseconds, in which one core reads about this much. */
    MIN_BYTES_TO_WAKE = 2 << 20,
    MIN_BYTES_IF_AWAKE = 256 << 10,
};

int shares_threads(double n_bytes, bool are_awake, const struct launch_limits *limits)
{
    are_awake |= pool_is_borrowed(limits->may_spin); /* as OpenMP keeps them between calls */
    double n = n_bytes / (are_awake ? MIN_BYTES_IF_AWAKE : MIN_BYTES_TO_WAKE);
    return n < 1 ? 1 : n < limits->n_threads ? (int)n : limits->n_threads;
}

bool shares_run(struct shares *shares, int64_t n_pieces, int n_threads,
                const struct launch_limits *limits, void (*task)(void *context, int thread),
                void *context, struct error *err)
{
    int n_ranges = shares->n_ranges = (int)min_i64(n_threads, MAX_RANGES);
    for (int k = 0; k < n_ranges; k++) {
        shares->ranges[k].next = n_pieces * k / n_ranges;
        shares->ranges[k].end = n_pieces * (k + 1) / n_ranges;
    }
    if (n_threads > 1)
        pool_run(n_threads, limits->may_spin, task, context);
    else /* leaving the pool to others */
        task(context, 0);
    for (int k = 0; k < n_ranges; k++)
        if (shares->ranges[k].next < shares->ranges[k].end)
            return launch_may_continue(limits, err);
    return true;
}

int64_t shares_take(struct shares *shares, int thread, int *n_emptied,
                    const struct launch_limits *limits)
{
    for (struct error err; *n_emptied < shares->n_ranges && launch_may_continue(limits, &err);
         ++*n_emptied) {
        struct range *range = &shares->ranges[(thread + *n_emptied) % shares->n_ranges];
        int64_t piece = atomic_fetch_add_explicit(&range->next, 1, memory_order_relaxed);
        if (piece < range->end)
            return piece;
    }
    return -1;
}
