/* What the parts of the generator share while they write one entry. Private to codegen/. */
#pragma once

#include "codegen/ir/ir.h"

/* Where the current row of an operand starts. Packed bits are an array of bytes and a first bit. */
struct row {
    struct ir_array array;
    struct ir_value first_bit;
};

/* One entry's arguments, loaded once, and the current row. */
struct frame {
    struct ir *ir;
    const struct kernel_key *key;
    bool only_counts;
    LLVMValueRef args;
    struct ir_value n_cols;
    struct ir_array stream;
    struct ir_value limit;
    struct ir_value in_place;
    struct ir_value may_repeat;
    struct ir_value is_large;
    struct ir_variable position;
    struct ir_variable empty_blocks;  /* of a fill: a bit for each of the last ones */
    struct set_args *sets[MAX_NODES]; /* by node */

    struct ir_value first_index;
    struct row out;
    struct row scratch;
    struct row rows[MAX_OPERANDS];
    struct ir_value
        numbers[MAX_NODES]; /* by node: scalars, and loads that broadcast along the row */
};

/* `lanes` neighbours in the current row, and the nodes computed for them so far. Those values are
 * valid only on the path that computed them, so each arm of a branch works on its own copy. */
struct block {
    const struct frame *frame;
    struct ir_value col;
    int lanes;
    bool has_prefetched;
    struct ir_value values[MAX_NODES];
    struct ir_value bits[MAX_NODES];
};

/* `lanes` of the block's lanes from number `first` on, with nothing computed. */
static inline struct block block_part(const struct block *block, int first, int lanes)
{
    return (struct block){ .frame = block->frame,
                           .col = ir_with(block->frame->ir, LLVMAdd, block->col, first),
                           .lanes = lanes };
}

/* row.c: calls `visit` for blocks that cover the current row. */
void sweep_row(const struct frame *frame, void (*visit)(struct block *block));

/* The lanes at which a node is best computed: a register's worth of its narrowest numbers, or on
 * AVX-512 of its widest. */
int natural_lanes(const struct frame *frame, int node);

/* Calls `visit` for a block of one lane at each set bit, lowest first. It may leave the loop early
 * with ir_while(). */
void sweep_selected(const struct block *block, struct ir_value bits,
                    void (*visit)(struct block *one, struct ir_loop *loop));

/* Whether so few bits are set that visiting them beats touching every lane. */
struct ir_value is_sparse(const struct block *block, struct ir_value bits);

/* store.c: one row of a store. */
void store_row(const struct frame *frame);
/* Whether it skips what its mask does not select, and so takes the mask a word at a time. */
bool store_skips(const struct kernel_key *key);

/* nodes.c */
/* Computes a node, and those that it needs, unless the block already has it. */
struct ir_value block_value(struct block *block, int node);
/* A mask node as the low bits of an int64. */
struct ir_value block_bits(struct block *block, int node);
/* Whether a mask that is the same all along the row is true. */
struct ir_value selects_row(const struct frame *frame, int mask);
/* For a block with so much to do that the CPU would not reach the next one's loads in time. */
void prefetch_inputs(struct block *block);
/* Whether `root` is `node`, or is computed from it. */
bool node_needs(const struct kernel_key *key, int root, int node);

/* Whether a node looks elements up in a set, where a short list is only compared with them. */
static inline bool is_search(const struct key_node *node)
{
    return node->op == NODE_MEMBER && node->form >= SET_BUCKETS;
}

/* cast.c */
struct ir_value cast_value(struct ir *ir, struct ir_value x, enum dtype dtype);

/* member.c */
/* Loads what a NODE_MEMBER needs of its set. The caller frees it. */
struct set_args *load_set(const struct frame *frame, const struct key_node *node);
struct ir_value test_member(struct ir *ir, const struct set_args *set, struct ir_value x);

/* packed.c: the block's bits of a row, as the low bits of an int64. */
struct ir_value read_bits(const struct block *block, struct row row);
void write_bits(const struct block *block, struct row row, enum layout layout,
                struct ir_value bits);

/* stream.c: one row of a scatter or a compress, and of counting. */
void stream_row(const struct frame *frame);
void count_row(const struct frame *frame);
