/* The sinks that move selected elements in order: a scatter takes them from the stream, and a
 * compress puts them there. Both begin by counting them. */
#include "codegen/cpu/shuffle.h"
#include "codegen/cpu/strip.h"

static bool is_scatter(const struct frame *frame)
{
    return frame->key->sink == SINK_SCATTER;
}

static void advance(const struct frame *frame, struct ir_value n)
{
    struct ir *ir = frame->ir;
    ir_set(ir, frame->position, ir_binary(ir, LLVMAdd, ir_get(ir, frame->position), n));
}

static struct ir_value has_room(const struct frame *frame, struct ir_value n)
{
    struct ir *ir = frame->ir;
    return ir_compare(ir, REL_LT | REL_EQ, ir_binary(ir, LLVMAdd, ir_get(ir, frame->position), n),
                      frame->limit);
}

static struct ir_value is_non_zero(struct ir *ir, struct ir_value bits)
{
    return ir_compare_with(ir, REL_LT | REL_GT, bits, 0);
}

static void keep_block(struct block *block)
{
    const struct frame *frame = block->frame;
    ir_store(frame->ir, frame->out.array, block->col, block_value(block, frame->key->value));
}

/* A register at a time. Each reads or writes a full register of the stream, however few lanes it
 * selects; what a compress writes too much, later lanes overwrite. */
static void shuffle_groups(const struct block *block, struct ir_value bits, int lanes)
{
    const struct frame *frame = block->frame;
    struct ir *ir = frame->ir;
    struct ir_value at = ir_get(ir, frame->position);
    for (int first = 0; first < block->lanes; first += lanes) {
        struct block group = block_part(block, first, lanes);
        struct ir_value own = ir_with(ir, LLVMLShr, bits, first);
        struct ir_value value = block_value(&group, frame->key->value);
        if (is_scatter(frame))
            ir_store(ir, frame->out.array, group.col,
                     shuffle_expand(ir, own, frame->stream, at, value));
        else
            ir_store(ir, frame->stream, at, shuffle_compress(ir, own, value));
        at = ir_binary(ir, LLVMAdd, at, shuffle_count(ir, own, lanes));
    }
    advance(frame, ir_count_ones(ir, bits));
}

static void move_one(struct block *one, struct ir_loop *loop)
{
    const struct frame *frame = one->frame;
    struct ir *ir = frame->ir;
    ir_while(ir, loop, has_room(frame, ir_index(ir, 1)));
    struct ir_value at = ir_get(ir, frame->position);
    if (is_scatter(frame))
        ir_store(ir, frame->out.array, one->col, ir_load(ir, frame->stream, at, 1));
    else
        ir_store(ir, frame->stream, at, block_value(one, frame->key->value));
    advance(frame, ir_index(ir, 1));
}

/* A selected element at a time, which touches no more of the stream, or of a sparse block, than it
 * uses. */
static void move_selected(struct block block, struct ir_value bits)
{
    const struct frame *frame = block.frame;
    struct ir *ir = frame->ir;
    if (is_scatter(frame)) {
        struct ir_branch elsewhere = ir_if(ir, ir_compare_with(ir, REL_EQ, frame->in_place, 0));
        keep_block(&block);
        ir_end_if(ir, &elsewhere);
    }
    sweep_selected(&block, bits, move_one);
}

/* A sparse selection reads too few lines for the CPU to see a stream in them. But a kept mask tells
 * which are coming: here the first two of a later block. With none, the row's start stands in. */
static void prefetch_selected(const struct block *block)
{
    const struct frame *frame = block->frame;
    const struct key_node *value = &frame->key->nodes[frame->key->value];
    struct ir *ir = frame->ir;
    if (!frame->key->keeps_mask || value->op != NODE_LOAD || block->lanes <= 8)
        return;
    struct block later = block_part(block, SCRATCH_LOOKAHEAD_BITS, block->lanes);
    struct ir_value bits = read_bits(&later, frame->scratch);
    for (int i = 0; i < 2; i++) {
        struct ir_value any = is_non_zero(ir, bits);
        struct ir_value col = ir_binary(ir, LLVMAdd, later.col, ir_lowest_one(ir, bits));
        ir_prefetch(ir, frame->rows[value->detail].array, ir_select(ir, any, col, ir_index(ir, 0)));
        bits = ir_binary(ir, LLVMAnd, bits, ir_with(ir, LLVMSub, bits, 1));
    }
}

/* Where each element of the output has a cache line to itself, touching half as many matters more
 * than mispredicted branches do. */
static struct ir_value has_near_elements(const struct frame *frame)
{
    enum { FAR_BYTES = 256 };
    struct ir_value shifted = ir_with(frame->ir, LLVMAdd, frame->out.array.stride, FAR_BYTES - 1);
    shifted.dtype = DTYPE_UINT64;
    return ir_compare_with(frame->ir, REL_LT, shifted, 2L * FAR_BYTES - 1);
}

static void stream_block(struct block *block)
{
    const struct frame *frame = block->frame;
    const struct kernel_key *key = frame->key;
    struct ir *ir = frame->ir;
    struct ir_value bits =
        key->keeps_mask ? read_bits(block, frame->scratch) : block_bits(block, key->mask);
    prefetch_selected(block);
    int lanes = shuffle_lanes(ir->isa, frame->stream.dtype);
    if (is_scatter(frame) && block->lanes >= SUMMED_LANES &&
        shuffle_can_sum(ir->isa, frame->stream.dtype))
        lanes = SUMMED_LANES;
    lanes = (int)min_i64(lanes, block->lanes);
    if (lanes == 1) {
        move_selected(*block, bits);
        return;
    }
    struct ir_value is_worth_it = ir_not(ir, is_sparse(block, bits));
    if (key->out_layout == LAYOUT_STRIDED)
        is_worth_it = ir_binary(ir, LLVMAnd, is_worth_it, has_near_elements(frame));
    struct ir_branch vector =
        ir_if(ir, ir_binary(ir, LLVMAnd, has_room(frame, ir_index(ir, block->lanes)), is_worth_it));
    prefetch_inputs(block);
    shuffle_groups(block, bits, lanes);
    ir_else(ir, &vector);
    move_selected(*block, bits);
    ir_end_if(ir, &vector);
}

static void copy_block(struct block *block)
{
    const struct frame *frame = block->frame;
    struct ir *ir = frame->ir;
    struct ir_value at = ir_binary(ir, LLVMAdd, ir_get(ir, frame->position), block->col);
    if (is_scatter(frame))
        ir_store(ir, frame->out.array, block->col, ir_load(ir, frame->stream, at, block->lanes));
    else
        ir_store(ir, frame->stream, at, block_value(block, frame->key->value));
}

void stream_row(const struct frame *frame)
{
    struct ir *ir = frame->ir;
    if (!key_is_uniform(frame->key, frame->key->mask)) {
        sweep_row(frame, stream_block);
        return;
    }
    struct ir_branch selected =
        ir_if(ir, ir_binary(ir, LLVMAnd, selects_row(frame, frame->key->mask),
                            has_room(frame, frame->n_cols)));
    sweep_row(frame, copy_block);
    advance(frame, frame->n_cols);
    if (is_scatter(frame)) {
        ir_else(ir, &selected);
        struct ir_branch elsewhere = ir_if(ir, ir_compare_with(ir, REL_EQ, frame->in_place, 0));
        sweep_row(frame, keep_block);
        ir_end_if(ir, &elsewhere);
    }
    ir_end_if(ir, &selected);
}

static void count_block(struct block *block)
{
    const struct frame *frame = block->frame;
    prefetch_inputs(block);
    struct ir_value bits = block_bits(block, frame->key->mask);
    if (frame->key->keeps_mask)
        write_bits(block, frame->scratch, LAYOUT_CONTIGUOUS, bits);
    advance(frame, ir_count_ones(frame->ir, bits));
}

void count_row(const struct frame *frame)
{
    struct ir *ir = frame->ir;
    if (key_is_uniform(frame->key, frame->key->mask))
        advance(frame, ir_select(ir, selects_row(frame, frame->key->mask), frame->n_cols,
                                 ir_index(ir, 0)));
    else
        sweep_row(frame, count_block);
}
