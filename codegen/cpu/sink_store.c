/* The store sink. */
#include "base/cleanup.h"
#include "codegen/cpu/strip.h"

static bool is_leaf(const struct key_node *node)
{
    return node->op == NODE_LOAD || node->op == NODE_SCALAR;
}

/* The lanes to compute at once. A plain choice by a mask of bytes takes one register of its output:
 * AVX2 widens bytes as it loads them, where a tested register of them takes two shuffles a part. */
static int group_lanes(const struct frame *frame)
{
    const struct kernel_key *key = frame->key;
    const struct key_node *choice = &key->nodes[key->value];
    if (frame->ir->isa == ISA_AVX2 && choice->op == NODE_SELECT &&
        key->out_layout == LAYOUT_CONTIGUOUS && is_leaf(&key->nodes[choice->args[0]]) &&
        is_leaf(&key->nodes[choice->args[1]])) {
        const struct key_node *mask = key_stored_mask(key, choice->args[2]);
        if (mask && dtype_size(mask->dtype) == 1)
            return isas[ISA_AVX2].vector_bytes / dtype_size(choice->dtype);
    }
    return natural_lanes(frame, key->value);
}

static void store_block(struct block *block)
{
    const struct frame *frame = block->frame;
    int lanes = (int)min_i64(group_lanes(frame), block->lanes);
    for (int first = 0; first < block->lanes; first += lanes) {
        struct block group = block_part(block, first, lanes);
        ir_store(frame->ir, frame->out.array, group.col, block_value(&group, frame->key->value));
    }
}

/* A fill in place need not so much as read the elements that it leaves. To find those in a mask of
 * bytes pays only where elements are much wider. */
bool store_skips(const struct kernel_key *key)
{
    const struct key_node *choice = &key->nodes[key->value];
    if (key->sink != SINK_STORE || choice->op != NODE_SELECT ||
        key->nodes[choice->args[1]].op != NODE_LOAD)
        return false;
    const struct key_node *mask = key_stored_mask(key, choice->args[2]);
    return mask && 4 * dtype_size(mask->dtype) <= dtype_size(choice->dtype);
}

static void store_arm(struct block *block, int which)
{
    const struct frame *frame = block->frame;
    ir_store(frame->ir, frame->out.array, block->col,
             block_value(block, frame->key->nodes[frame->key->value].args[which]));
}

static void fill_one(struct block *one, struct ir_loop *loop)
{
    (void)loop;
    store_arm(one, 0);
}

/* Whether this block and the few before it select nothing. To ask of one block alone would be a
 * coin toss for the branch predictor, at about one element in a hundred. */
static struct ir_value is_in_long_gap(const struct frame *frame, struct ir_value bits)
{
    enum { MIN_GAP_BLOCKS = 7 };
    struct ir *ir = frame->ir;
    struct ir_value is_empty = ir_resize(ir, ir_compare_with(ir, REL_EQ, bits, 0), DTYPE_INT64);
    struct ir_value history =
        ir_binary(ir, LLVMOr, ir_with(ir, LLVMShl, ir_get(ir, frame->empty_blocks), 1), is_empty);
    ir_set(ir, frame->empty_blocks, history);
    return ir_compare_with(ir, REL_EQ,
                           ir_with(ir, LLVMAnd, ir_not(ir, history), (1 << MIN_GAP_BLOCKS) - 1), 0);
}

static void fill_block(struct block *block)
{
    const struct frame *frame = block->frame;
    struct ir *ir = frame->ir;
    if (block->lanes <= 8) {
        store_block(block);
        return;
    }
    int mask = frame->key->nodes[frame->key->value].args[2];
    struct ir_value bits = block_bits(block, mask);
    struct ir_value in_place = ir_compare_with(ir, REL_GT, frame->in_place, 0);
    bool is_packed = key_stored_mask(frame->key, mask)->dtype == DTYPE_MASK;
    struct ir_value skips = is_packed ? is_sparse(block, bits) : is_in_long_gap(frame, bits);
    struct ir_branch sparse = ir_if(ir, ir_binary(ir, LLVMAnd, in_place, skips));
    if (is_packed)
        sweep_selected(block, bits, fill_one);
    ir_else(ir, &sparse);
    store_block(block);
    ir_end_if(ir, &sparse);
}

static void store_chosen(struct block *block)
{
    store_arm(block, 0);
}

static void store_kept(struct block *block)
{
    store_arm(block, 1);
}

/* A choice that is the same all along a row reads only one side, and in place leaves the other. */
static void choose_row(const struct frame *frame, int mask)
{
    struct ir *ir = frame->ir;
    struct ir_branch selected = ir_if(ir, selects_row(frame, mask));
    sweep_row(frame, store_chosen);
    ir_else(ir, &selected);
    struct ir_branch elsewhere = ir_if(ir, ir_compare_with(ir, REL_EQ, frame->in_place, 0));
    sweep_row(frame, store_kept);
    ir_end_if(ir, &elsewhere);
    ir_end_if(ir, &selected);
}

void store_row(const struct frame *frame)
{
    const struct kernel_key *key = frame->key;
    const struct key_node *value = &key->nodes[key->value];
    if (value->op == NODE_SELECT && key_is_uniform(key, value->args[2]))
        choose_row(frame, value->args[2]);
    else
        sweep_row(frame, store_skips(key) ? fill_block : store_block);
}
