/* The compile workers: processes that hold LLVM, started on demand and ended when idle. Each has
 * one job at a time, so its crash or time-out fails that job alone. Loop thread. */
#pragma once

#include "daemon/process/config.h"
#include "daemon/sched/fair_queue.h"
#include "kernel/compile_job.h"

#include <sys/queue.h>
#include <uv.h>

/* What a worker made; it lasts for the callback. */
struct compiled {
    const char *parts[2];
    size_t part_sizes[2];
    int64_t elapsed_us;
};

struct compile_task {
    const struct kernel_key *key;
    bool wants_listing;
    /* Called once, with a result or an error, perhaps before workers_submit() returns. */
    void (*done)(struct compile_task *task, const struct compiled *result, const struct error *err);
    struct fair_item item;
};

enum { MAX_WORKERS = 4 };

struct workers {
    uv_loop_t *loop;
    const struct config *config;
    LIST_HEAD(, worker) live;
    struct fair_queue waiting;
    bool is_draining;
};

void workers_init(struct workers *workers, uv_loop_t *loop, const struct config *config);
void workers_submit(struct workers *workers, struct compile_task *task, uid_t uid);

/* From now on, a worker ends as soon as it has nothing to do. */
void workers_drain(struct workers *workers);

/* Returns how many workers are running. */
int workers_pids(const struct workers *workers, int64_t pids[static MAX_WORKERS]);
