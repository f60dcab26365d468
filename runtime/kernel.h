/* A compiled kernel, loaded and ready to launch. kernel_load() (launch.h) makes one. Any thread. */
#pragma once

#include "base/ref_table.h"
#include "kernel/key.h"

/* A back end embeds it in a struct of its own. */
struct kernel {
    struct ref ref;
    const struct image_header *image;
    int use_slot; /* the daemon's (daemon/kernels/uses.h) */
    /* As it was asked for. Past the cap on baked variants, the code is that for any extent. */
    struct kernel_key key;
};

static inline struct kernel *kernel_ref(struct kernel *kernel)
{
    ref_take(&kernel->ref);
    return kernel;
}

/* The last reference unloads the code, so hold one for as long as it runs. Takes NULL. */
static inline void kernel_unref(struct kernel *kernel)
{
    if (kernel)
        ref_drop(&kernel->ref);
}

static inline void kernel_unref_pointer(struct kernel **kernel)
{
    kernel_unref(*kernel);
}

#define AUTO_KERNEL AUTO(kernel_unref_pointer)
