/* What the parts of the CPU generator share while they write one entry of a kernel. One thread. */
#pragma once

#include "codegen/ir/element.h"

/* Where the current row of an operand starts. Packed bits are an array of bytes and a first bit. */
struct row_start {
    struct ir_array array;
    struct ir_value first_bit;
    bool is_high_first;
};

/* An operand as the entry's arguments describe it. */
struct operand_args {
    struct ir_array array;
    bool is_packed;
    bool is_high_first;
    struct ir_value offset;
    struct ir_value row_stride;
};

/* One entry's arguments, loaded once, and the current row. */
struct frame {
    struct ir *ir;
    const struct kernel_key *key;
    bool only_counts; /* the entry reads the mask, and writes no output */
    LLVMValueRef args;
    struct ir_value n_cols;
    struct ir_array sequence;
    struct ir_value limit;
    struct ir_value in_place;
    struct ir_value may_repeat;
    struct ir_value distance;
    struct ir_value n_ahead;
    struct ir_variable position;
    struct ir_variable empty_strips;        /* of a fill: whether each recent strip was all false */
    struct set_args *sets[MAX_NODES];       /* by node */
    struct element_range ranges[MAX_NODES]; /* by node */

    struct operand_args operands[MAX_OPERANDS];

    /* frame_seek_row() sets the rest, or moves it on. */
    struct ir_value row; /* its number in the box */
    struct ir_value first_index;
    struct row_start scratch;
    struct row_start rows[MAX_OPERANDS];
    struct ir_value
        numbers[MAX_NODES]; /* by node: scalars, and what is the same all along the row */
};

#define FRAME_ARGUMENT(frame, field)                                                               \
    ir_field((frame)->ir, (frame)->args, offsetof(struct kernel_args, field), DTYPE_INT64)

/* A strip is `lanes` neighbouring elements of the current row, which vector instructions handle
 * together. It keeps the nodes that have been computed for them. Those values are valid only on the
 * path that computed them, so each arm of a branch works on its own copy. */
struct strip {
    const struct frame *frame;
    struct ir_value col;
    int lanes;
    bool has_prefetched;
    struct ir_value values[MAX_NODES];
    struct ir_value bits[MAX_NODES];
};

/* `lanes` of the strip's lanes from number `first` on, with nothing computed. */
static inline struct strip strip_part(const struct strip *strip, int first, int lanes)
{
    return (struct strip){ .frame = strip->frame,
                           .col = ir_with(strip->frame->ir, LLVMAdd, strip->col, first),
                           .lanes = lanes,
                           .has_prefetched = strip->has_prefetched };
}

/* Adds `n` to the count of true elements, which is the place in the sequence too. */
static inline void frame_advance(const struct frame *frame, struct ir_value n)
{
    struct ir *ir = frame->ir;
    ir_set(ir, frame->position, ir_binary(ir, LLVMAdd, ir_get(ir, frame->position), n));
}
