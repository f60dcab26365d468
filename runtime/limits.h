/* What a run may use, and when it must give up. Any thread. */
#pragma once

#include "base/system.h"
#include "runtime/budget.h"
#include "runtime/interrupt.h"

#include <stdatomic.h>

enum { MAX_THREADS = 256 };

/* OPKILN_THREADS, or else the processors that this thread may use. */
bool limits_default_threads(int *n_threads, struct error *err);

/* As `opkiln_pool`. Runs that may not spin use it in place of the process's kernel threads. */
typedef void lent_pool(int64_t n, void (*task)(int64_t begin, int64_t end, void *argument),
                       void *argument);

void pool_borrow(lent_pool *lent);

/* Calls `task` on this thread as number 0, and on up to `n_threads - 1` others that wake before it
 * returns. So `task` must take pieces until none are left, and cannot count on any help. Returns
 * when every call has.
 *
 * With `may_spin`, the others look out for another task for a moment before they sleep. Without
 * it they are those of any borrowed pool, where number 0 may be another thread's too. */
void pool_run(int n_threads, bool may_spin, void (*task)(void *context, int number), void *context);

/* Where a GPU's work goes: `opkiln_stream`, and the device's index. */
struct stream {
    int device;
    void *handle;
    void *(*allocate)(void *context, size_t size);
    void (*release)(void *context, void *memory);
    void *context;
};

struct launch_limits {
    int n_threads;
    int64_t deadline_ns;          /* 0 for none */
    const atomic_bool *cancelled; /* or NULL */
    bool may_spin;                /* threads may stay awake for a moment after it */
    const struct stream *stream;  /* NULL on the CPU */
    struct interrupt *interrupt;  /* or NULL */
    int64_t n_whole_elems;        /* if the run is one of many on parts of larger tensors; else 0 */
    struct budget *budget;        /* of the memory that it allocates on the CPU, or NULL */
};

/* Whether launch_may_continue() could ever say no. */
static inline bool launch_may_be_stopped(const struct launch_limits *limits)
{
    return limits->cancelled || limits->deadline_ns || limits->interrupt;
}

/* False once interrupted; or with ERR_TIMEOUT, once cancelled or past the deadline. */
static inline bool launch_may_continue(const struct launch_limits *limits, struct error *err)
{
    if (limits->cancelled && atomic_load_explicit(limits->cancelled, memory_order_relaxed))
        return fail(err, ERR_TIMEOUT, "the run was cancelled; the output is unspecified");
    if (limits->deadline_ns && now_ns() > limits->deadline_ns)
        return fail(err, ERR_TIMEOUT, "the run passed its deadline; the output is unspecified");
    return !limits->interrupt || interrupt_may_continue(limits->interrupt, err);
}
