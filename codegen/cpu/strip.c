#include "codegen/cpu/strip.h"

#include "codegen/cpu/bits.h"
#include "codegen/cpu/member.h"
#include "codegen/cpu/packed.h"

static struct ir_value load(const struct strip *strip, const struct node *node)
{
    struct ir *ir = strip->frame->ir;
    struct row_start row = strip->frame->rows[node->detail];
    if (node->dtype == DTYPE_MASK)
        return bits_to_mask(ir, read_bits(strip, row), strip->lanes);
    return ir_load(ir, row.array, strip->col, strip->lanes);
}

static bool is_logic(const struct node *node)
{
    return node->op == NODE_AND || node->op == NODE_OR || node->op == NODE_XOR;
}

/* Whether a node is logic that packed bits go into. That is done on bits: to combine them with a
 * vector's lanes, LLVM goes lane by lane on x86 below AVX-512. */
static bool combines_bits(const struct kernel_key *key, int node)
{
    bool has_bits[MAX_NODES];
    for (int i = 0; i <= node; i++) {
        const struct node *each = &key->nodes[i];
        has_bits[i] = each->op == NODE_LOAD && each->dtype == DTYPE_MASK;
        for (int k = 0; (is_logic(each) || each->op == NODE_NOT) && k < node_n_args(each); k++)
            has_bits[i] |= has_bits[each->args[k]];
    }
    return is_logic(&key->nodes[node]) && has_bits[node];
}

static void prefetch_lines(struct ir *ir, struct ir_array array, struct ir_value first, int lanes,
                           int ahead_bytes)
{
    enum { LINE_BYTES = 64 };
    int size = dtype_size(array.dtype);
    for (int at = 0; at < lanes * size; at += LINE_BYTES)
        ir_prefetch(ir, array, ir_with(ir, LLVMAdd, first, (ahead_bytes + at) / size));
}

void prefetch_ahead(struct ir *ir, struct ir_array array, struct ir_value first, int lanes)
{
    enum { AHEAD_BYTES = 2048 };
    prefetch_lines(ir, array, first, lanes, AHEAD_BYTES);
}

struct ir_branch begin_prefetch(const struct strip *strip)
{
    const struct frame *frame = strip->frame;
    const struct kernel_key *key = frame->key;
    struct ir *ir = frame->ir;
    struct ir_branch far =
        ir_if_seldom(ir, ir_compare_with(ir, REL_GT, frame->distance, DISTANCE_NEAR));
    for (int i = 0; i < key->n_nodes && (!key->keeps_mask || frame->only_counts); i++) {
        const struct node *node = &key->nodes[i];
        if (node->op != NODE_LOAD || node->form != LAYOUT_CONTIGUOUS || node->dtype == DTYPE_MASK ||
            (frame->only_counts && !node_needs(key->nodes, key->outputs[0].mask, i)))
            continue;
        struct ir_array array = frame->rows[node->detail].array;
        if (sink_folds(key_sink(key)))
            prefetch_lines(ir, array, ir_binary(ir, LLVMAdd, strip->col, frame->n_ahead),
                           strip->lanes, 0);
        else
            prefetch_ahead(ir, array, strip->col, strip->lanes);
    }
    return far;
}

void prefetch_inputs(struct strip *strip)
{
    enum { MIN_LANES = 16 };
    if (strip->lanes < MIN_LANES || strip->has_prefetched)
        return;
    strip->has_prefetched = true;
    struct ir_branch far = begin_prefetch(strip);
    ir_end_if(strip->frame->ir, &far);
}

static struct ir_value indices(const struct strip *strip)
{
    struct ir *ir = strip->frame->ir;
    struct ir_value first = ir_binary(ir, LLVMAdd, strip->frame->first_index, strip->col);
    return ir_binary(ir, LLVMAdd, ir_splat(ir, first, strip->lanes),
                     ir_lane_numbers(ir, strip->lanes));
}

static struct ir_value search(struct strip *strip, int index)
{
    const struct frame *frame = strip->frame;
    const struct node *node = &frame->key->nodes[index];
    struct ir_value x = strip_value(strip, node->args[0]);
    if (is_search(node))
        prefetch_inputs(strip);
    return test_member(frame->ir, frame->sets[index], x);
}

static struct ir_value compute(struct strip *strip, int index)
{
    const struct frame *frame = strip->frame;
    const struct node *node = &frame->key->nodes[index];
    struct ir *ir = frame->ir;
    if (frame->numbers[index].ref)
        return ir_splat(ir, frame->numbers[index], strip->lanes);
    if (combines_bits(frame->key, index))
        return bits_to_mask(ir, strip_bits(strip, index), strip->lanes);

    switch (node->op) {
    case NODE_LOAD:
        return load(strip, node);
    case NODE_INDEX:
        return indices(strip);
    case NODE_TRUE:
        return ir_constant(ir, DTYPE_MASK, strip->lanes, 1);
    case NODE_BETWEEN:
        return element_between(ir, strip_value(strip, node->args[0]), &frame->ranges[index]);
    case NODE_MEMBER:
        return search(strip, index);
    default:
        break;
    }
    struct ir_value args[MAX_NODE_ARGS] = { 0 };
    for (int i = 0; i < node_n_args(node); i++)
        args[i] = strip_value(strip, node->args[i]);
    return element_compute(ir, node, args);
}

struct ir_value strip_value(struct strip *strip, int node)
{
    if (!strip->values[node].ref)
        strip->values[node] = compute(strip, node);
    return strip->values[node];
}

static struct ir_value compute_bits(struct strip *strip, int node)
{
    const struct frame *frame = strip->frame;
    const struct node *top = &frame->key->nodes[node];
    struct ir *ir = frame->ir;
    if (top->op == NODE_LOAD && top->form == LAYOUT_CONTIGUOUS)
        return read_bits(strip, frame->rows[top->detail]);
    if (top->op == NODE_TRUE)
        return ir_index(ir, (int64_t)(UINT64_MAX >> (64 - strip->lanes)));
    if (top->op == NODE_NOT)
        return ir_with(ir, LLVMXor, strip_bits(strip, top->args[0]),
                       (int64_t)(UINT64_MAX >> (64 - strip->lanes)));
    if (combines_bits(frame->key, node)) {
        struct ir_value first = strip_bits(strip, top->args[0]);
        return ir_binary(ir, element_logic_opcode(top), first, strip_bits(strip, top->args[1]));
    }
    return mask_to_bits(ir, strip_value(strip, node));
}

struct ir_value strip_bits(struct strip *strip, int node)
{
    if (!strip->bits[node].ref)
        strip->bits[node] = compute_bits(strip, node);
    return strip->bits[node];
}

static struct row_start locate_row(struct ir *ir, const struct operand_args *operand,
                                   struct ir_value row)
{
    struct ir_value offset =
        ir_binary(ir, LLVMAdd, operand->offset, ir_binary(ir, LLVMMul, row, operand->row_stride));
    struct row_start located = { operand->array, offset, operand->is_high_first };
    if (!operand->is_packed)
        located.array.base = ir_offset(ir, operand->array.base, offset);
    return located;
}

void frame_seek_row(struct frame *frame, struct ir_value row)
{
    struct ir *ir = frame->ir;
    const struct kernel_key *key = frame->key;
    frame->first_index =
        ir_binary(ir, LLVMAdd, frame->first_index, ir_binary(ir, LLVMMul, row, frame->n_cols));
    frame->row = row;
    frame->scratch.first_bit = frame->first_index;
    for (int i = 0; i < key->n_outputs; i++)
        frame->rows[i] = locate_row(ir, &frame->operands[i], row);
    /* What is the same all along the row is computed here, once. LLVM could not hoist a load past
     * the stores, though no input overlaps them. */
    struct strip first = { .frame = frame, .col = ir_index(ir, 0), .lanes = 1 };
    for (int i = 0; i < key->n_nodes; i++) {
        const struct node *node = &key->nodes[i];
        if (node->op == NODE_LOAD)
            frame->rows[node->detail] = locate_row(ir, &frame->operands[node->detail], row);
        if ((node->op == NODE_LOAD || node_function_cost(node)) && node_is_uniform(key->nodes, i))
            frame->numbers[i] = ir_lane(ir, strip_value(&first, i), first.col);
    }
}

struct ir_value row_is_true(const struct frame *frame, int mask)
{
    struct strip first = { frame, ir_index(frame->ir, 0), 1 };
    return ir_compare_with(frame->ir, REL_LT | REL_GT, strip_bits(&first, mask), 0);
}
