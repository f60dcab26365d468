/* Shares numbered pieces of work out among threads. Each thread has a range of its own, the same in
 * every pass and call, so that it finds its pieces in its cache. When those are done it helps with
 * the others'. */
#pragma once

#include "runtime/limits.h"

enum { MAX_RANGES = 32 };

struct shares {
    int n_ranges;
    struct range {
        _Alignas(64) _Atomic int64_t next;
        int64_t end;
    } ranges[MAX_RANGES];
};

/* The threads that so much work repays, counted as the bytes that could be read from memory in its
 * time. It takes less if they `are_awake`. */
int shares_threads(double n_bytes, bool are_awake, const struct launch_limits *limits);

/* Runs `task` on up to `n_threads`, which take their pieces with shares_take(). False if the run
 * may not continue and pieces are left. */
bool shares_run(struct shares *shares, int64_t n_pieces, int n_threads,
                const struct launch_limits *limits, void (*task)(void *context, int thread),
                void *context, struct error *err);

/* A thread's next piece, or -1 if none is left or the run may not continue. `*n_emptied` starts at
 * 0. */
int64_t shares_take(struct shares *shares, int thread, int *n_emptied,
                    const struct launch_limits *limits);
