/* The meaning of each node of a key. */
#include "codegen/block.h"

/* Flipping a negative float's magnitude makes its bits sort as two's complement. */
static struct ir_value ordinal(struct ir *ir, struct ir_value x, enum dtype dtype)
{
    x.dtype = dtype;
    struct ir_value negative = ir_with(ir, LLVMAShr, x, 8 * dtype_size(dtype) - 1);
    return ir_binary(ir, LLVMXor, x, ir_with(ir, LLVMLShr, negative, 1));
}

static struct ir_value cast_mask(struct ir *ir, struct ir_value mask, enum dtype dtype)
{
    return ir_select(ir, mask, ir_constant(ir, dtype, mask.lanes, dtype_one(dtype)),
                     ir_constant(ir, dtype, mask.lanes, 0));
}

static struct ir_value between(struct block *block, const struct key_node *node)
{
    struct ir *ir = block->frame->ir;
    struct ir_value x = block_value(block, node->args[0]);
    struct ir_value low = ir_compare(ir, REL_GT | REL_EQ, x, block_value(block, node->args[1]));
    struct ir_value high = ir_compare(ir, REL_LT | REL_EQ, x, block_value(block, node->args[2]));
    return ir_binary(ir, LLVMAnd, low, high);
}

static struct ir_value compute(struct block *block, int index)
{
    const struct frame *frame = block->frame;
    const struct key_node *node = &frame->key->nodes[index];
    struct ir *ir = frame->ir;
    if (node->op == NODE_LOAD)
        return ir_load(ir, frame->rows[node->detail], block->col, block->lanes);
    if (node->op == NODE_SCALAR)
        return ir_splat(ir, frame->scalars[index], block->lanes);

    struct ir_value x = block_value(block, node->args[0]);
    switch ((enum node_op)node->op) {
    case NODE_TRUTH:
        return ir_compare_with(ir, REL_LT | REL_GT, x, 0);
    case NODE_NOT:
        return ir_not(ir, x);
    case NODE_CAST:
        return cast_mask(ir, x, node->dtype);
    case NODE_ORDINAL:
        return ordinal(ir, x, node->dtype);
    case NODE_BETWEEN:
        return between(block, node);
    case NODE_COMPARE:
        return ir_compare(ir, node->detail, x, block_value(block, node->args[1]));
    case NODE_LOAD:
    case NODE_SCALAR:
    case N_NODE_OPS:
        break;
    }
    abort(); /* key_decode() admits no other */
}

struct ir_value block_value(struct block *block, int node)
{
    if (!block->values[node].ref)
        block->values[node] = compute(block, node);
    return block->values[node];
}
