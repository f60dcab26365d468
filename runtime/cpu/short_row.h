/* The quick way of a small run, which calls the kernel on the whole of its one row. Any thread. */
#pragma once

#include "runtime/cpu/schedule.h"

/* Of a launch that `is_short_row`. `args` comes with its sets alone. False, having written nothing,
 * if the run is refused or its tensors lie awkwardly: the full way then deals with it. */
bool short_row_run(const struct launch *launch, const struct kernel *kernel,
                   const struct addresses *addresses, struct kernel_args *args, int64_t *n_true);
