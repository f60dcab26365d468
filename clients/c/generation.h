/* A client's view of the daemon's generation counter, which rises whenever the registry may have
 * changed. Any thread reads it without a lock. Private to libopkiln. */
#pragma once

#include "base/error.h"

#include <stdatomic.h>
#include <stdint.h>

struct generation {
    _Atomic(const _Atomic uint64_t *) counter;
    /* A page for each file that has held the counter. A reader may still be on an old one, so none
     * is unmapped before the client is closed. The file outlives daemons, so there is mostly one.
     */
    struct counter_file *files;
};

/* It reads as 0 until it follows a file. */
void generation_init(struct generation *generation);
void generation_fini(struct generation *generation);

/* Reads the counter in this file from now on. Callers serialise it. */
bool generation_follow(struct generation *generation, int fd, struct error *err);

static inline uint64_t generation_read(const struct generation *generation)
{
    return atomic_load_explicit(atomic_load_explicit(&generation->counter, memory_order_acquire),
                                memory_order_acquire);
}
