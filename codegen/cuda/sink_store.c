/* Writes a value for each element. */
#include "codegen/cuda/sinks.h"

void store_strips(const struct frame *frame)
{
    struct ir *ir = frame->ir;
    struct ir_value n_strips = FRAME_ARGUMENT(frame, n_strips);
    struct turns turns = turns_over_grid(ir, thread_in_grid(ir), n_strips);
    struct strip strip;
    strip_init(&strip, frame);
    strip_seek(&strip, turns.index, frame->key->grid.lanes);
    strip_store_outputs(&strip, false);
    turns_end(ir, &turns);
}
