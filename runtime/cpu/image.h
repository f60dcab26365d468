/* Maps an image into this process, so that its entries can be called. No page of it is ever both
 * writable and executable. Any thread. */
#pragma once

#include "runtime/kernel.h"

struct cpu_kernel {
    kernel_entry *entries[N_ENTRIES];
    bool is_named; /* and so mapped for good */
    struct kernel kernel;
};

static inline kernel_entry *image_entry(const struct kernel *kernel, enum entry entry)
{
    return CONTAINER_OF(kernel, const struct cpu_kernel, kernel)->entries[entry];
}

struct kernel *image_load(const struct kernel_key *key, const struct image_header *header, int fd,
                          struct error *err);
