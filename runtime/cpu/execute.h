/* Runs a launch on a CPU: binds its operands and sets, and hands it to its sink. Any thread. */
#pragma once

#include "runtime/backend.h"

bool execute_launch(const struct launch *launch, const struct kernel *kernel,
                    const struct addresses *addresses, const struct launch_limits *limits,
                    int64_t *n_true, struct error *err);
