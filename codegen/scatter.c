/* The scatter sink: selected elements come from the stream, in order. */
#include "codegen/block.h"
#include "codegen/shuffle.h"

/* A register at a time. Each reads a full register of the stream, however few lanes it selects. */
static void expand_groups(const struct block *block, struct ir_value bits, int lanes)
{
    const struct frame *frame = block->frame;
    struct ir *ir = frame->ir;
    struct ir_value start = ir_get(ir, frame->position);
    for (int first = 0; first < block->lanes; first += lanes) {
        struct block group = { .frame = frame,
                               .col = ir_with(ir, LLVMAdd, block->col, first),
                               .lanes = lanes };
        /* Counted from the block's start, so that no group waits for the one before. */
        struct ir_value before = ir_with(ir, LLVMAnd, bits, (int64_t)((UINT64_C(1) << first) - 1));
        struct ir_value at = ir_binary(ir, LLVMAdd, start, ir_count_ones(ir, before));
        struct ir_value dense = ir_load(ir, frame->stream, at, lanes);
        struct ir_value kept = block_value(&group, frame->key->value);
        ir_store(ir, frame->rows[0], group.col,
                 shuffle_expand(ir, ir_with(ir, LLVMLShr, bits, first), dense, kept));
    }
    ir_set(ir, frame->position, ir_binary(ir, LLVMAdd, start, ir_count_ones(ir, bits)));
}

/* A selected element at a time, which reads no more of the stream than it uses. */
static void copy_selected(struct block block, struct ir_value bits)
{
    const struct frame *frame = block.frame;
    struct ir *ir = frame->ir;
    struct ir_branch elsewhere = ir_if(ir, ir_compare_with(ir, REL_EQ, frame->in_place, 0));
    ir_store(ir, frame->rows[0], block.col, block_value(&block, frame->key->value));
    ir_end_if(ir, &elsewhere);

    struct ir_variable pending = ir_variable(ir, "pending", bits);
    struct ir_loop loop = ir_loop(ir, "selected");
    bits = ir_get(ir, pending);
    struct ir_value at = ir_get(ir, frame->position);
    ir_while(ir, &loop, ir_compare_with(ir, REL_LT | REL_GT, bits, 0));
    ir_while(ir, &loop, ir_compare(ir, REL_LT, at, frame->limit));
    struct ir_value col = ir_binary(ir, LLVMAdd, block.col, ir_lowest_one(ir, bits));
    ir_store(ir, frame->rows[0], col, ir_load(ir, frame->stream, at, 0));
    ir_set(ir, frame->position, ir_with(ir, LLVMAdd, at, 1));
    ir_set(ir, pending, ir_binary(ir, LLVMAnd, bits, ir_with(ir, LLVMSub, bits, 1)));
    ir_end_loop(ir, &loop);
}

void write_scatter(struct block *block)
{
    const struct frame *frame = block->frame;
    struct ir *ir = frame->ir;
    struct ir_value bits = ir_mask_to_bits(ir, block_value(block, frame->key->mask));
    int lanes = shuffle_lanes(ir->isa, frame->rows[0].dtype);
    if (lanes == 0 || lanes > block->lanes) {
        copy_selected(*block, bits);
        return;
    }

    struct ir_value end = ir_with(ir, LLVMAdd, ir_get(ir, frame->position), block->lanes);
    struct ir_value has_room = ir_compare(ir, REL_LT | REL_EQ, end, frame->limit);
    struct ir_value selects_any = ir_compare_with(ir, REL_LT | REL_GT, bits, 0);
    struct ir_branch vector = ir_if(ir, ir_binary(ir, LLVMAnd, has_room, selects_any));
    expand_groups(block, bits, lanes);
    ir_else(ir, &vector);
    copy_selected(*block, bits);
    ir_end_if(ir, &vector);
}
