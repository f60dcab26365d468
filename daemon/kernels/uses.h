/* Kernels that were used from memory. The cache on disk evicts by last use, and is told of these a
 * batch at a time: a write for each would cost more than the call. Loop thread. */
#pragma once

#include "daemon/sched/disk.h"
#include "runtime/kernel.h"

struct uses {
    struct disk *disk;
    struct use_batch *batch; /* or NULL */
    uv_timer_t timer;
};

void uses_init(struct uses *uses, uv_loop_t *loop, struct disk *disk);

/* Call it between disk_close() and closing the cache. */
void uses_fini(struct uses *uses);

void uses_add(struct uses *uses, struct kernel *kernel);

/* Tells the cache now, ahead of that user's next task. */
void uses_flush(struct uses *uses, uid_t uid);
