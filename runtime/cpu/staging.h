/* Inputs whose layout would starve a vector kernel pass through a small dense buffer, a slab at a
 * time. The kernel is then the plain contiguous one. Private to the planner and the sweep. */
#pragma once

#include "runtime/launch.h"

/* Chunks of a launch in tiles are whole multiples of this many rows. */
enum { MAX_TILE_ROWS = 64 };

/* Chooses `launch->staging`, and marks the operands that it covers. It may reorder outer axes. */
void staging_plan(struct launch *launch);

/* Runs one box, whose rows are whole. Returns what the kernel's entry would. */
int64_t staging_run(const struct launch *launch, kernel_entry *entry,
                    const struct kernel_args *box);
