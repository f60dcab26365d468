/* A compiled kernel, mapped and ready to call. Any thread. */
#pragma once

#include "kernel/key.h"

#include <stdatomic.h>

struct kernel {
    atomic_int n_refs;
    kernel_entry *entries[N_ENTRIES];
    const struct image_header *image;
    int use_slot; /* the daemon's (daemon/kernels/uses.h) */
    /* As it was asked for. Past the cap on baked variants, the code is that for any extent. */
    struct kernel_key key;
};

/* Maps the image in a write-sealed memfd, which the caller still owns. No page of it is ever both
 * writable and executable. Returns one reference. */
struct kernel *kernel_map(const struct kernel_key *key, int fd, struct error *err);

static inline struct kernel *kernel_ref(struct kernel *kernel)
{
    atomic_fetch_add_explicit(&kernel->n_refs, 1, memory_order_relaxed);
    return kernel;
}

/* The last reference unmaps the code, so hold one for as long as it runs. */
void kernel_unref(struct kernel *kernel);

static inline void kernel_unref_pointer(struct kernel **kernel)
{
    kernel_unref(*kernel);
}

#define AUTO_KERNEL AUTO(kernel_unref_pointer)
