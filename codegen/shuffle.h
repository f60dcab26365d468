/* Moving the lanes of one register as a mask says: the only code that depends on the instruction
 * set. `llvm.masked.expandload` will not do: without AVX-512 it becomes a branch for each lane,
 * 20 times slower on a random mask. */
#pragma once

#include "codegen/ir.h"

/* How many elements of `dtype` one shuffle moves; 0 where the instruction set has none. */
int shuffle_lanes(enum isa isa, enum dtype dtype);

/* `kept`, with the first lanes of `dense` put, in order, where the low bits of `bits` are set. */
struct ir_value shuffle_expand(struct ir *ir, struct ir_value bits, struct ir_value dense,
                               struct ir_value kept);

/* The lanes of `value` where the low bits of `bits` are set, moved to the front. */
struct ir_value shuffle_compress(struct ir *ir, struct ir_value bits, struct ir_value value);

/* The bytes of a 16-lane `table` at `indices`, each below 16. */
bool shuffle_can_look_up(enum isa isa);
struct ir_value shuffle_look_up(struct ir *ir, struct ir_value table, struct ir_value indices);
