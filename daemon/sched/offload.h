/* An offload runs a function on another thread, so that the loop does not wait for it. Loop thread.
 *
 * libuv's pool has four threads, and a few long offloads would keep every short one waiting. So a
 * long offload gets a thread of its own, whose start costs little beside its run. A connection has
 * at most one offload. A user has only a few of each length under way, and that user's others wait
 * in line without delaying anyone else. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>
#include <uv.h>

struct offload {
    void (*run)(struct offload *offload);  /* on another thread */
    void (*done)(struct offload *offload); /* then on the loop; it may free the offload */
    uv_loop_t *loop;
    struct offload_line *line;
    STAILQ_ENTRY(offload) link;
    uv_work_t pooled;
    uv_async_t finished;
    pthread_t thread;
};

struct offload_line {
    bool is_long;
    int n_free; /* how many more may start now */
    STAILQ_HEAD(, offload) waiting;
};

/* One user's lines. */
struct offload_share {
    struct offload_line short_line;
    struct offload_line long_line;
};

void offload_share_init(struct offload_share *share, bool is_admin);

/* libuv starts its pool on first use, and aborts if it cannot. This makes that happen now. */
void offload_start_pool(uv_loop_t *loop);

/* `n_elems` says whether the offload is short or long. */
void offload_submit(uv_loop_t *loop, struct offload_share *share, struct offload *offload,
                    int64_t n_elems);
