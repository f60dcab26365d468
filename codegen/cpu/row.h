/* Covers the current row with strips. No access strays past the row's end. One thread. */
#pragma once

#include "codegen/cpu/frame.h"

/* A mask of so many lanes fills an int64. */
enum { WORD_LANES = 64 };

/* Calls `visit` for strips that cover the row. They have at most row_limit_lanes() lanes. */
void cover_row(const struct frame *frame, int lanes, void (*visit)(struct strip *strip));

/* Whether the kernel's functions are so long that each copy of its loop adds much to a compile. */
bool row_is_costly(const struct frame *frame);

/* At most `lanes`, and fewer where the kernel is long or an operand is strided. */
int row_limit_lanes(const struct frame *frame, int lanes);

/* The lanes at which a value is best computed: a register's worth of its narrowest numbers, or on
 * AVX-512 of its widest. */
int value_lanes(const struct frame *frame, int node);

/* The lanes at which any mask is best turned into bits, and those for this one. */
int bit_lanes(const struct frame *frame);
int mask_lanes(const struct frame *frame, int mask);

/* Calls `visit` for a strip of one lane at each 1 of `bits`, lowest first. It may leave the loop
 * early with ir_while(). */
void visit_true_lanes(const struct strip *strip, struct ir_value bits,
                      void (*visit)(struct strip *one, struct ir_loop *loop));

/* Up to so many bits that are 1, visiting them beats touching every lane. */
static inline int most_sparse(const struct strip *strip)
{
    return strip->lanes / 16;
}
