/* A client's view of the daemon's generation file (proto/generation.h). Any thread reads it without
 * a lock. Private to libopkiln. */
#pragma once

#include "proto/address.h"
#include "proto/generation.h"

#include <stdatomic.h>

struct generation {
    /* Each new file is mapped over the last, so a reader never meets an unmapped page. */
    _Atomic(const struct generation_file *) file;
    /* No fd is kept, since a forked child may close them all and use their numbers. No other file
     * gets this inode while this one is mapped. */
    dev_t device;
    ino_t inode;
    struct sockaddr_un address; /* of the daemon that sent it */
    atomic_int n_followed;      /* how many files there have been */
};

/* It reads as 0 until it follows a file. */
void generation_init(struct generation *generation);
void generation_fini(struct generation *generation);

/* Reads this file from now on. Callers serialise these two. */
bool generation_follow(struct generation *generation, int fd, const struct sockaddr_un *address,
                       struct error *err);

/* Whether the next daemon at that address will find the file, and raise its counter. */
bool generation_is_on_disk(const struct generation *generation);

/* The bit of a reading that says that the daemon has ended. The others are the counter. */
enum { GENERATION_ENDED = 1 };

/* The owner is read first. If a new file comes between the two loads, the old counter then does not
 * seem to have a live daemon. */
static inline uint64_t generation_read(const struct generation *generation)
{
    const struct generation_file *file =
        atomic_load_explicit(&generation->file, memory_order_acquire);
    bool has_ended = __atomic_load_n(&file->owner, __ATOMIC_ACQUIRE) & FUTEX_OWNER_DIED;
    return __atomic_load_n(&file->counter, __ATOMIC_ACQUIRE) << 1 | has_ended;
}
