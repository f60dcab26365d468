/* Moving the lanes of one register as a mask says, in each instruction set's own way.
 * `llvm.masked.expandload` will not do: without AVX-512 it becomes a branch for each lane,
 * 20 times slower on a random mask. */
#pragma once

#include "codegen/ir/ir.h"

/* How many elements of `dtype` one shuffle moves. Where that is over 8, it may also move fewer, by
 * halves down to 8. */
int shuffle_lanes(enum isa isa, enum dtype dtype);

/* Whether an expand may also take SUMMED_LANES elements, in less than half the time for each. */
enum { SUMMED_LANES = 32 };
bool shuffle_can_sum(enum isa isa, enum dtype dtype);

/* `kept`, with the elements of `sequence` from number `first` on put, in order, where the low bits
 * of `bits` are set. It may read as many as `kept` has lanes. */
struct ir_value shuffle_expand(struct ir *ir, struct ir_value bits, struct ir_array sequence,
                               struct ir_value first, struct ir_value kept);

/* The lanes of `value` where the low bits of `bits` are set, moved to the front. */
struct ir_value shuffle_compress(struct ir *ir, struct ir_value bits, struct ir_value value);

/* How many of the low `lanes` bits are set, for the lanes of one shuffle. */
struct ir_value shuffle_count(struct ir *ir, struct ir_value bits, int lanes);

/* Whether there is a shuffle of bytes, which the two below need. */
bool shuffle_can_look_up(enum isa isa);

/* The bytes of a 16-lane `table` at `indices`, which fill no more than a register. */
struct ir_value shuffle_look_up(struct ir *ir, struct ir_value table, struct ir_value indices);

/* For each byte of `numbers`, whether that bit is set among the 256 of two 16-lane `halves`. */
struct ir_value shuffle_test_bits(struct ir *ir, const struct ir_value halves[2],
                                  struct ir_value numbers);
