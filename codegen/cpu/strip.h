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

/* For a strip with so much to do that the CPU would not reach the next one's loads in time. */
void prefetch_inputs(struct strip *strip);
