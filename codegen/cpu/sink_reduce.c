/* Counts a mask's true elements: for a reduction, and as the first pass of a scatter or a compress.
 */
#include "codegen/cpu/packed.h"
#include "codegen/cpu/row.h"
#include "codegen/cpu/sinks.h"
#include "codegen/cpu/strip.h"

static void count_strip(struct strip *strip)
{
    const struct frame *frame = strip->frame;
    prefetch_inputs(strip);
    struct ir_value bits = strip_bits(strip, frame->key->outputs[0].mask);
    if (frame->key->keeps_mask)
        write_bits(strip, frame->scratch, LAYOUT_CONTIGUOUS, bits);
    frame_advance(frame, ir_count_ones(frame->ir, bits));
}

void count_row(const struct frame *frame)
{
    struct ir *ir = frame->ir;
    const struct node *nodes = frame->key->nodes;
    int mask = frame->key->outputs[0].mask;
    if (node_is_uniform(nodes, mask))
        frame_advance(frame,
                      ir_choose(ir, row_is_true(frame, mask), frame->n_cols, ir_index(ir, 0)));
    else
        cover_row(frame, node_is_narrow_mask(nodes, mask) ? WORD_LANES : mask_lanes(frame, mask),
                  count_strip);
}
