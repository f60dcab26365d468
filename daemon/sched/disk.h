/* A thread that owns one connection to the kernel cache or the registry, so that the loop never
 * waits for the disk. Users take turns, and each one's tasks run in the order given: a lookup sees
 * every store before it. Call these on the loop thread. */
#pragma once

#include "base/error.h"
#include "daemon/sched/fair_queue.h"

#include <uv.h>

struct disk_task {
    void (*run)(struct disk_task *task, void *store); /* on the disk thread */
    void (*done)(struct disk_task *task);             /* then on the loop */
    struct fair_item item;
};

struct disk {
    void *store; /* NULL until the thread has started */
    pthread_t thread;
    uv_async_t wakeup;
    int n_unfinished;
    pthread_mutex_t lock; /* guards all the fields below */
    pthread_cond_t posted;
    struct fair_queue waiting, finished;
    bool is_closing;
};

/* The caller closes `store`, after disk_close() or a failure here. */
bool disk_init(struct disk *disk, uv_loop_t *loop, const char *name, void *store,
               struct error *err);

/* Call it once the loop has stopped; tasks keep the loop running, so none is left then. Run the
 * loop again afterwards, so that the handle closes. */
void disk_close(struct disk *disk);

void disk_submit(struct disk *disk, struct disk_task *task, uid_t uid);
