/* Counting a mask. Each warp has a tile of neighbouring strips, and one entry counts the true
 * elements of each. The next can then tell where any tile starts in the sequence. One thread. */
#pragma once

#include "codegen/cuda/strip.h"

/* The strips of this thread's warp. `begin` may be past `end`. */
struct tile {
    struct ir_value begin, end;
};

struct tile tile_of_warp(const struct frame *frame);

struct tally {
    struct ir_value total;
    struct ir_value before; /* in the tiles before this warp's */
};

/* Reads the counts, and leaves the total for the host. Every thread must reach it. */
struct tally tally_counts(const struct frame *frame);

/* As an int32. */
struct ir_value count_lanes(struct ir *ir, struct ir_value mask);
