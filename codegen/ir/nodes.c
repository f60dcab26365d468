/* The meaning of each node of a key. */
#include <stdlib.h>

#include "base/cleanup.h"
#include "codegen/cpu/strip.h"

/* Flipping a negative float's magnitude makes its bits sort as two's complement. */
static struct ir_value ordinal(struct ir *ir, struct ir_value x, enum dtype dtype)
{
    x.dtype = dtype;
    struct ir_value negative = ir_with(ir, LLVMAShr, x, 8 * dtype_size(dtype) - 1);
    return ir_binary(ir, LLVMXor, x, ir_with(ir, LLVMLShr, negative, 1));
}

static struct ir_value magnitude(struct ir *ir, struct ir_value x, enum dtype dtype)
{
    x.dtype = dtype;
    return ir_with(ir, LLVMAnd, x, (int64_t)integer_max(dtype));
}

/* Signed, because below AVX-512 that is the only comparison there is. */
static struct ir_value within(struct ir *ir, const struct ir_value *args)
{
    struct ir_value shifted = ir_binary(ir, LLVMAdd, args[0], args[1]);
    shifted.dtype = dtype_integer(dtype_size(shifted.dtype), true);
    return ir_compare(ir, REL_LT, shifted, args[2]);
}

static struct ir_value load(const struct block *block, const struct key_node *node)
{
    struct ir *ir = block->frame->ir;
    struct row row = block->frame->rows[node->detail];
    if (node->dtype == DTYPE_MASK)
        return ir_bits_to_mask(ir, read_bits(block, row), block->lanes);
    return ir_load(ir, row.array, block->col, block->lanes);
}

bool node_needs(const struct kernel_key *key, int root, int node)
{
    bool is_needed[MAX_NODES] = { 0 };
    is_needed[root] = true;
    for (int i = root; i > node; i--)
        for (int k = 0; is_needed[i] && k < node_n_args(&key->nodes[i]); k++)
            is_needed[key->nodes[i].args[k]] = true;
    return is_needed[node];
}

static bool is_logic(const struct key_node *node)
{
    return node->op == NODE_AND || node->op == NODE_OR || node->op == NODE_XOR;
}

static LLVMOpcode logic_opcode(const struct key_node *node)
{
    return node->op == NODE_AND ? LLVMAnd : node->op == NODE_OR ? LLVMOr : LLVMXor;
}

/* Whether a node is logic that packed bits go into. That is done on bits: to combine them with a
 * vector's lanes, LLVM goes lane by lane on x86 below AVX-512. */
static bool combines_bits(const struct kernel_key *key, int node)
{
    bool has_bits[MAX_NODES];
    for (int i = 0; i <= node; i++) {
        const struct key_node *each = &key->nodes[i];
        has_bits[i] = each->op == NODE_LOAD && each->dtype == DTYPE_MASK;
        for (int k = 0; (is_logic(each) || each->op == NODE_NOT) && k < node_n_args(each); k++)
            has_bits[i] |= has_bits[each->args[k]];
    }
    return is_logic(&key->nodes[node]) && has_bits[node];
}

void prefetch_inputs(struct block *block)
{
    enum { AHEAD_BYTES = 2048, LINE_BYTES = 64, MIN_LANES = 16 };
    const struct frame *frame = block->frame;
    const struct kernel_key *key = frame->key;
    struct ir *ir = frame->ir;
    if (block->lanes < MIN_LANES || block->has_prefetched ||
        (key->keeps_mask && !frame->only_counts))
        return;
    block->has_prefetched = true;
    struct ir_branch large = ir_if(ir, ir_compare_with(ir, REL_GT, frame->is_large, 0));
    for (int i = 0; i < key->n_nodes; i++) {
        const struct key_node *node = &key->nodes[i];
        int size = dtype_size(node->dtype);
        bool is_streamed = node->op == NODE_LOAD && node->form == LAYOUT_CONTIGUOUS &&
                           (!frame->only_counts || node_needs(key, key->mask, i));
        for (int at = 0; is_streamed && at < block->lanes * size; at += LINE_BYTES)
            ir_prefetch(ir, frame->rows[node->detail].array,
                        ir_with(ir, LLVMAdd, block->col, (AHEAD_BYTES + at) / size));
    }
    ir_end_if(ir, &large);
}

static struct ir_value indices(const struct block *block)
{
    struct ir *ir = block->frame->ir;
    struct ir_value first = ir_binary(ir, LLVMAdd, block->frame->first_index, block->col);
    return ir_binary(ir, LLVMAdd, ir_splat(ir, first, block->lanes),
                     ir_lane_numbers(ir, block->lanes));
}

static struct ir_value compute(struct block *block, int index)
{
    const struct frame *frame = block->frame;
    const struct key_node *node = &frame->key->nodes[index];
    struct ir *ir = frame->ir;
    if (frame->numbers[index].ref)
        return ir_splat(ir, frame->numbers[index], block->lanes);
    if (combines_bits(frame->key, index))
        return ir_bits_to_mask(ir, block_bits(block, index), block->lanes);

    struct ir_value args[MAX_NODE_ARGS] = { 0 };
    for (int i = 0; i < node_n_args(node); i++)
        args[i] = block_value(block, node->args[i]);
    switch ((enum node_op)node->op) {
    case NODE_LOAD:
        return load(block, node);
    case NODE_INDEX:
        return indices(block);
    case NODE_TRUTH:
        return ir_compare_with(ir, REL_LT | REL_GT, args[0], 0);
    case NODE_NOT:
        return ir_not(ir, args[0]);
    case NODE_AND:
    case NODE_OR:
    case NODE_XOR:
        return ir_binary(ir, logic_opcode(node), args[0], args[1]);
    case NODE_CAST:
        return cast_value(ir, args[0], node->dtype);
    case NODE_ORDINAL:
        return ordinal(ir, args[0], node->dtype);
    case NODE_MAGNITUDE:
        return magnitude(ir, args[0], node->dtype);
    case NODE_WITHIN:
        return within(ir, args);
    case NODE_COMPARE:
        return ir_compare(ir, node->detail, args[0], args[1]);
    case NODE_MEMBER:
        if (is_search(node))
            prefetch_inputs(block);
        return test_member(ir, frame->sets[index], args[0]);
    case NODE_SELECT:
        return ir_select(ir, args[2], args[0], args[1]);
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

static struct ir_value compute_bits(struct block *block, int node)
{
    const struct frame *frame = block->frame;
    const struct key_node *top = &frame->key->nodes[node];
    struct ir *ir = frame->ir;
    if (top->op == NODE_LOAD && top->form == LAYOUT_CONTIGUOUS)
        return read_bits(block, frame->rows[top->detail]);
    if (top->op == NODE_NOT)
        return ir_with(ir, LLVMXor, block_bits(block, top->args[0]),
                       (int64_t)(UINT64_MAX >> (64 - block->lanes)));
    if (combines_bits(frame->key, node)) {
        struct ir_value first = block_bits(block, top->args[0]);
        return ir_binary(ir, logic_opcode(top), first, block_bits(block, top->args[1]));
    }
    return ir_mask_to_bits(ir, block_value(block, node));
}

struct ir_value block_bits(struct block *block, int node)
{
    if (!block->bits[node].ref)
        block->bits[node] = compute_bits(block, node);
    return block->bits[node];
}

struct ir_value selects_row(const struct frame *frame, int mask)
{
    struct block first = { frame, ir_index(frame->ir, 0), 1 };
    return ir_compare_with(frame->ir, REL_LT | REL_GT, block_bits(&first, mask), 0);
}
