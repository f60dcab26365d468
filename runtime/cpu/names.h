/* Gives kernels names in perf and gdb, when OPKILN_KERNEL_NAMES=1 asks for that. Any thread. */
#pragma once

#include "kernel/key.h"

bool names_are_wanted(void);

/* Maps an image, and tells both tools the name of each entry. The mapping is never taken away: perf
 * reads the names after the process has ended, so an address must not be used twice. NULL on
 * failure. */
const struct image_header *names_map(const struct kernel_key *key,
                                     const struct image_header *header, int fd, struct error *err);
