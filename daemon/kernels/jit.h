/* Gets the kernel for a key: from memory, else from the cache on disk, else from a compile worker.
 * All who ask for a key that is on its way share that one lookup and compile. Loop thread. */
#pragma once

#include "daemon/kernels/uses.h"
#include "daemon/kernels/workers.h"
#include "daemon/process/histogram.h"
#include "daemon/process/home.h"
#include "daemon/sched/disk.h"
#include "daemon/sched/user.h"
#include "registry/cache.h"
#include "runtime/kernel_table.h"

/* A variant is a kernel with the length of its rows compiled in. Once a kernel has this many, the
 * general kernel serves every other length. */
enum { MAX_VARIANTS = 32 };

struct jit_waiter {
    /* Called once, with an error or a kernel; kernel_ref() keeps that past the call. */
    void (*done)(struct jit_waiter *waiter, struct kernel *kernel, const struct error *err);
    struct user *user;
    bool has_compiled; /* set for the one waiter that a compile was charged to */
    STAILQ_ENTRY(jit_waiter) link;
};

struct jit {
    struct disk disk;
    struct workers workers;
    struct kernel_table memory;
    LIST_HEAD(, flight) flights;
    struct uses uses;
    struct cache_counts cache_counts;
    struct histogram compile_times;
    int64_t n_failed_compiles;
    int64_t n_shared_compiles; /* requests served by a compile that another had started */
    int64_t n_cache_hits;
    int64_t n_cache_misses;
    _Atomic int64_t n_write_failures;
};

/* `jit` is zeroed. */
bool jit_init(struct jit *jit, uv_loop_t *loop, const struct home *home, struct error *err);

/* Call it once the loop has stopped. Then run the loop again, so that the handles close. */
void jit_close(struct jit *jit);

/* Calls the waiter at once if the kernel is in memory. The key is valid, and is copied. */
void jit_get(struct jit *jit, const struct kernel_key *key, struct jit_waiter *waiter);

/* On the disk thread: stores a kernel from jit_get(), unless the cache has it already or has no
 * room for another variant of it. */
bool jit_keep_on_disk(struct cache *cache, const struct kernel *kernel, struct error *err);
