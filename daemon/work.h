/* Work off the loop. Call it on the loop thread.
 *
 * libuv's pool has four threads, and a few long jobs would keep every short one waiting. So a long
 * job gets a thread of its own, which costs little beside it. A connection has one job at most. */
#pragma once

#include <stdbool.h>
#include <uv.h>

struct work {
    void (*run)(struct work *work);  /* on another thread */
    void (*done)(struct work *work); /* then on the loop; it may free the work */
    uv_work_t pooled;
    uv_async_t finished;
    pthread_t thread;
};

void work_submit(uv_loop_t *loop, struct work *work, int64_t n_elems);
