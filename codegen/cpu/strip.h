/* Computes a key's nodes for one strip of a row. One thread. */
#pragma once

#include "codegen/cpu/frame.h"

/* Makes row number `row` the current one, in a frame that has had none. */
void frame_seek_row(struct frame *frame, struct ir_value row);

/* Computes a node, and those that it needs, unless the strip already has it. */
struct ir_value strip_value(struct strip *strip, int node);

/* A mask node as the low bits of an int64. */
struct ir_value strip_bits(struct strip *strip, int node);

/* Whether a mask that is the same all along the row is true. */
struct ir_value row_is_true(const struct frame *frame, int mask);

/* Begins the code for a launch that reaches past the caches, and there prefetches the inputs of a
 * later strip. The caller may add to it, and ends it. */
struct ir_branch begin_prefetch(const struct strip *strip);

/* Prefetches what lies some way past `lanes` elements of a contiguous array, from number `first`.
 */
void prefetch_ahead(struct ir *ir, struct ir_array array, struct ir_value first, int lanes);

/* Just the inputs, once for a strip, and only if it is wide. */
void prefetch_inputs(struct strip *strip);
