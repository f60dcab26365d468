/* Work off the loop. Call it on the loop thread.
 *
 * libuv's pool has four threads, and a few long jobs would keep every short one waiting. So a long
 * job gets a thread of its own, which costs little beside it. A connection has one job at most, and
 * a user only a few of each length under way; the rest wait behind those alone. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>
#include <uv.h>

struct work {
    void (*run)(struct work *work);  /* on another thread */
    void (*done)(struct work *work); /* then on the loop; it may free the work */
    uv_loop_t *loop;
    struct work_line *line;
    STAILQ_ENTRY(work) link;
    uv_work_t pooled;
    uv_async_t finished;
    pthread_t thread;
};

struct work_line {
    bool is_long;
    int n_free; /* places for jobs under way */
    STAILQ_HEAD(, work) waiting;
};

/* A user's. */
struct work_share {
    struct work_line short_jobs;
    struct work_line long_jobs;
};

void work_share_init(struct work_share *share, bool is_admin);

/* libuv starts its pool on first use, and aborts if it cannot. This makes that happen now. */
void work_start_pool(uv_loop_t *loop);

void work_submit(uv_loop_t *loop, struct work_share *share, struct work *work, int64_t n_elems);
