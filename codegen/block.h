/* What the parts of the generator share while they write one entry. Private to codegen/. */
#pragma once

#include "codegen/ir.h"

/* One entry's arguments, loaded once. */
struct frame {
    struct ir *ir;
    const struct kernel_key *key;
    struct ir_value scalars[MAX_NODES]; /* by node */
    struct ir_array stream;
    struct ir_value limit;
    struct ir_value in_place;
    struct ir_variable position;
    /* The current row of each operand. Packed bits are an array of bytes and a first bit. */
    struct ir_array rows[MAX_OPERANDS];
    struct ir_value first_bits[MAX_OPERANDS];
};

/* `lanes` neighbours in the current row, and the nodes computed for them so far. Those values are
 * valid only on the path that computed them, so each arm of a branch works on its own copy. */
struct block {
    const struct frame *frame;
    struct ir_value col;
    int lanes;
    struct ir_value values[MAX_NODES];
};

/* nodes.c: computes a node, and those that it needs, unless the block already has it. */
struct ir_value block_value(struct block *block, int node);

/* packed.c: stores a mask as the output's bits. */
void write_bits(struct block *block, struct ir_value mask);

/* scatter.c */
void write_scatter(struct block *block);
