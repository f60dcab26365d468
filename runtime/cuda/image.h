/* A kernel's PTX, and the entries that the driver makes of it at their first launch. So the daemon
 * can hold a kernel without a driver. Any thread. */
#pragma once

#include "kernel/grid.h"
#include "runtime/cuda/driver.h"
#include "runtime/kernel.h"

struct kernel *ptx_map(const struct kernel_key *key, const struct image_header *header, int fd,
                       struct error *err);

/* During a visit. `args` is that entry's struct. */
bool ptx_launch(const struct kernel *kernel, enum grid_entry entry, int64_t n_blocks, void *args,
                const struct stream *stream, struct error *err);
