/* The sinks that move the elements of true lanes in order: a scatter takes them from the sequence,
 * and a compress puts them there. */
#include "base/cleanup.h"
#include "codegen/cpu/packed.h"
#include "codegen/cpu/row.h"
#include "codegen/cpu/shuffle.h"
#include "codegen/cpu/sinks.h"
#include "codegen/cpu/strip.h"

static bool is_scatter(const struct frame *frame)
{
    return key_sink(frame->key)->sequence == SEQUENCE_READ;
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

static void keep_strip(struct strip *strip)
{
    const struct frame *frame = strip->frame;
    ir_store(frame->ir, frame->rows[0].array, strip->col,
             strip_value(strip, frame->key->outputs[0].value));
}

/* A register at a time. Each reads or writes a full register of the sequence, however few lanes are
 * true; what a compress writes too much, later lanes overwrite. */
static void shuffle_groups(const struct strip *strip, struct ir_value bits, int lanes)
{
    const struct frame *frame = strip->frame;
    struct ir *ir = frame->ir;
    struct ir_value at = ir_get(ir, frame->position);
    for (int first = 0; first < strip->lanes; first += lanes) {
        struct strip group = strip_part(strip, first, lanes);
        struct ir_value own = ir_with(ir, LLVMLShr, bits, first);
        struct ir_value value = strip_value(&group, frame->key->outputs[0].value);
        if (is_scatter(frame))
            ir_store(ir, frame->rows[0].array, group.col,
                     shuffle_expand(ir, own, frame->sequence, at, value));
        else
            ir_store(ir, frame->sequence, at, shuffle_compress(ir, own, value));
        at = ir_binary(ir, LLVMAdd, at, shuffle_count(ir, own, lanes));
    }
    frame_advance(frame, ir_count_ones(ir, bits));
}

static void move_one(struct strip *one, struct ir_loop *loop)
{
    const struct frame *frame = one->frame;
    struct ir *ir = frame->ir;
    ir_while(ir, loop, has_room(frame, ir_index(ir, 1)));
    struct ir_value at = ir_get(ir, frame->position);
    if (is_scatter(frame))
        ir_store(ir, frame->rows[0].array, one->col, ir_load(ir, frame->sequence, at, 1));
    else
        ir_store(ir, frame->sequence, at, strip_value(one, frame->key->outputs[0].value));
    frame_advance(frame, ir_index(ir, 1));
}

/* One true lane at a time, which touches no more of the sequence, or of a sparse strip, than it
 * uses. */
static void move_true_lanes(struct strip strip, struct ir_value bits)
{
    const struct frame *frame = strip.frame;
    struct ir *ir = frame->ir;
    if (is_scatter(frame)) {
        struct ir_branch elsewhere = ir_if(ir, ir_compare_with(ir, REL_EQ, frame->in_place, 0));
        keep_strip(&strip);
        ir_end_if(ir, &elsewhere);
    }
    visit_true_lanes(&strip, bits, move_one);
}

/* A sparse compress reads too few lines for the CPU to see a pattern in them. But a kept mask tells
 * which are coming: here the first two of a later strip. With none, the row's start stands in. */
static void prefetch_true_lanes(const struct strip *strip)
{
    const struct frame *frame = strip->frame;
    const struct node *value = &frame->key->nodes[frame->key->outputs[0].value];
    struct ir *ir = frame->ir;
    if (!frame->key->keeps_mask || value->op != NODE_LOAD || strip->lanes <= 8)
        return;
    struct strip later = strip_part(strip, SCRATCH_LOOKAHEAD_BITS, strip->lanes);
    struct ir_value bits = read_bits(&later, frame->scratch);
    for (int i = 0; i < 2; i++) {
        struct ir_value any = is_non_zero(ir, bits);
        struct ir_value col = ir_binary(ir, LLVMAdd, later.col, ir_lowest_one(ir, bits));
        ir_prefetch(ir, frame->rows[value->detail].array, ir_choose(ir, any, col, ir_index(ir, 0)));
        bits = ir_binary(ir, LLVMAnd, bits, ir_with(ir, LLVMSub, bits, 1));
    }
}

/* Where each element of the output has a cache line to itself, touching half as many matters more
 * than mispredicted branches do. */
static struct ir_value has_near_elements(const struct frame *frame)
{
    enum { FAR_BYTES = 256 };
    struct ir_value shifted =
        ir_with(frame->ir, LLVMAdd, frame->rows[0].array.stride, FAR_BYTES - 1);
    shifted.dtype = DTYPE_UINT64;
    return ir_compare_with(frame->ir, REL_LT, shifted, 2L * FAR_BYTES - 1);
}

/* One test of two signs, since LLVM would make a byte of each comparison, and then test both. */
static struct ir_value is_dense_with_room(const struct strip *strip, struct ir_value bits)
{
    const struct frame *frame = strip->frame;
    struct ir *ir = frame->ir;
    struct ir_value spare_room = ir_binary(
        ir, LLVMSub, ir_with(ir, LLVMSub, frame->limit, strip->lanes), ir_get(ir, frame->position));
    struct ir_value spare_bits =
        ir_with(ir, LLVMSub, ir_count_ones(ir, bits), most_sparse(strip) + 1);
    return ir_compare_with(ir, REL_GT | REL_EQ, ir_binary(ir, LLVMOr, spare_room, spare_bits), 0);
}

static bool expands_by_sums(const struct frame *frame)
{
    return is_scatter(frame) && shuffle_can_sum(frame->ir->isa, frame->sequence.dtype);
}

/* A strip's own tests take as long as a few of AVX2's shuffles of narrow elements, so where the
 * mask is only loaded it gets twice as many of those. */
static int sequence_lanes(const struct frame *frame)
{
    bool is_light = frame->ir->isa == ISA_AVX2 && dtype_size(frame->sequence.dtype) <= 2 &&
                    !expands_by_sums(frame) &&
                    node_is_narrow_mask(frame->key->nodes, frame->key->outputs[0].mask);
    return is_light ? WORD_LANES : bit_lanes(frame);
}

static void sequence_strip(struct strip *strip)
{
    const struct frame *frame = strip->frame;
    const struct kernel_key *key = frame->key;
    struct ir *ir = frame->ir;
    struct ir_value bits = key->keeps_mask ? read_bits(strip, frame->scratch)
                                           : strip_bits(strip, key->outputs[0].mask);
    prefetch_true_lanes(strip);
    int lanes = shuffle_lanes(ir->isa, frame->sequence.dtype);
    if (expands_by_sums(frame) && strip->lanes >= SUMMED_LANES)
        lanes = SUMMED_LANES;
    lanes = (int)min_i64(lanes, strip->lanes);
    if (lanes == 1) {
        move_true_lanes(*strip, bits);
        return;
    }
    struct ir_value is_worth_it = is_dense_with_room(strip, bits);
    if (key->outputs[0].layout == LAYOUT_STRIDED)
        is_worth_it = ir_binary(ir, LLVMAnd, is_worth_it, has_near_elements(frame));
    struct ir_branch vector = ir_if(ir, is_worth_it);
    if (strip->lanes > 8) {
        struct ir_branch far = begin_prefetch(strip);
        prefetch_ahead(ir, frame->sequence, ir_get(ir, frame->position), strip->lanes);
        ir_end_if(ir, &far);
        strip->has_prefetched = true;
    }
    shuffle_groups(strip, bits, lanes);
    ir_else(ir, &vector);
    move_true_lanes(*strip, bits);
    ir_end_if(ir, &vector);
}

static void copy_strip(struct strip *strip)
{
    const struct frame *frame = strip->frame;
    struct ir *ir = frame->ir;
    struct ir_value at = ir_binary(ir, LLVMAdd, ir_get(ir, frame->position), strip->col);
    if (!is_scatter(frame)) {
        ir_store(ir, frame->sequence, at, strip_value(strip, frame->key->outputs[0].value));
        return;
    }
    /* A register at a time, or LLVM would put the stores out of order. */
    int lanes =
        (int)min_i64(strip->lanes, isas[ir->isa].vector_bytes / dtype_size(frame->sequence.dtype));
    for (int first = 0; first < strip->lanes; first += lanes)
        ir_store(ir, frame->rows[0].array, ir_with(ir, LLVMAdd, strip->col, first),
                 ir_load(ir, frame->sequence, ir_with(ir, LLVMAdd, at, first), lanes));
}

void sequence_row(const struct frame *frame)
{
    struct ir *ir = frame->ir;
    if (!node_is_uniform(frame->key->nodes, frame->key->outputs[0].mask)) {
        cover_row(frame, sequence_lanes(frame), sequence_strip);
        return;
    }
    struct ir_branch whole =
        ir_if(ir, ir_binary(ir, LLVMAnd, row_is_true(frame, frame->key->outputs[0].mask),
                            has_room(frame, frame->n_cols)));
    cover_row(frame, bit_lanes(frame), copy_strip);
    frame_advance(frame, frame->n_cols);
    if (is_scatter(frame)) {
        ir_else(ir, &whole);
        struct ir_branch elsewhere = ir_if(ir, ir_compare_with(ir, REL_EQ, frame->in_place, 0));
        cover_row(frame, bit_lanes(frame), keep_strip);
        ir_end_if(ir, &elsewhere);
    }
    ir_end_if(ir, &whole);
}
