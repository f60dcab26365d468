/* Loads and stores of a strip's elements. They are as wide as can be where the strip is whole and
 * its address allows, and otherwise go element by element. One thread. */
#pragma once

#include "codegen/cuda/frame.h"

/* Where a strip's elements are. */
struct access {
    struct ir_value address;
    struct ir_value stride; /* in bytes */
    enum dtype dtype;
    enum layout layout;
};

/* The lanes of a strip. Those from `n_valid` on lie past the end of the row. */
struct extent {
    int lanes;
    struct ir_value n_valid; /* at least 1 */
};

/* One test chooses the way for all `n`, so that their loads are under way together. A lane that is
 * not valid repeats the last one that is. */
void access_load(const struct frame *frame, struct extent extent, const struct access *accesses,
                 int n, struct ir_value *values);

void access_store(const struct frame *frame, struct extent extent, struct access access,
                  struct ir_value value);

/* The address of element number `index`. */
struct ir_value access_address(struct ir *ir, struct access access, struct ir_value index);
