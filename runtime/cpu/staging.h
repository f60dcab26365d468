/* Operands whose layout would starve a vector kernel are staged: they pass through a small dense
 * buffer, a slab at a time. The kernel is then the plain contiguous one. Any thread. */
#pragma once

#include "ops/plan/plan.h"

#include <stdatomic.h>

/* Chunks of staged rows are whole multiples of this many. */
enum { MAX_TILE_ROWS = 64 };

struct staging {
    enum {
        STAGING_NONE,
        STAGING_ROWS,  /* short rows become one long row, by repeating the inputs that broadcast */
        STAGING_TILES, /* a transposed input is turned, a tile at a time */
        STAGING_BANDS  /* beside a sequence, any transposed operand is turned, in whole rows */
    } kind;
    uint32_t operands; /* a bit for each that is staged */
    /* Of bands alone. */
    uint32_t counted; /* the staged operands that the mask needs */
    int band_rows;
    int64_t band_bytes; /* that a thread needs */
};

static inline bool staging_has(const struct staging *staging, int operand)
{
    return staging->operands >> (unsigned)operand & 1;
}

/* For a plan of rank 2 or more, with no packed bits and no blocks. Returns the axis that must
 * change places with axis 1, which is most often 1. */
int staging_choose(const struct plan *plan, struct staging *staging);

/* Runs one box, whose rows are whole. Returns what the kernel's entry would. Unless `has_answer` is
 * NULL, the first true element sets it, and the run stops once any thread has. */
int64_t staging_run(const struct staging *staging, const struct plan *plan, kernel_entry *entry,
                    const struct kernel_args *box, atomic_bool *has_answer);

/* The same for bands, which are too large for the stack: `bands` has `band_bytes`. */
int64_t staging_run_bands(const struct staging *staging, const struct plan *plan, enum entry entry,
                          kernel_entry *code, const struct kernel_args *box, char *bands);
