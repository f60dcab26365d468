/* Writes a mask as packed bits. */
#include "codegen/cpu/packed.h"
#include "codegen/cpu/row.h"
#include "codegen/cpu/sinks.h"
#include "codegen/cpu/strip.h"

static void pack_strip(struct strip *strip)
{
    const struct key_output *output = &strip->frame->key->outputs[0];
    write_bits(strip, strip->frame->rows[0], output->layout, strip_bits(strip, output->mask));
}

void pack_row(const struct frame *frame)
{
    cover_row(frame, mask_lanes(frame, frame->key->outputs[0].mask), pack_strip);
}
