/* Masks in memory as bits, lowest first. */
#include "codegen/block.h"

/* The low `n_bytes` of a number, as lanes. */
static struct ir_value low_bytes(struct ir *ir, struct ir_value bits, int n_bytes)
{
    return ir_reinterpret(ir, ir_resize(ir, bits, dtype_integer(n_bytes, false)), DTYPE_UINT8,
                          n_bytes);
}

/* Bits are written in order. So a write keeps the bits before it in its first byte and clears those
 * after it in its last, and the spare bits at the very end come out 0. */
void write_bits(struct block *block, struct ir_value mask)
{
    const struct frame *frame = block->frame;
    struct ir *ir = frame->ir;
    struct ir_array out = frame->rows[0];
    struct ir_value bit = ir_binary(ir, LLVMAdd, frame->first_bits[0], block->col);
    struct ir_value byte = ir_with(ir, LLVMAShr, bit, 3);
    struct ir_value bits = ir_mask_to_bits(ir, mask);
    int n_bytes = block->lanes / 8;
    if (n_bytes && !frame->key->has_rows) { /* a lone row is only ever cut between bytes */
        ir_store(ir, out, byte, low_bytes(ir, bits, n_bytes));
        return;
    }

    struct ir_value shift = ir_with(ir, LLVMAnd, bit, 7);
    struct ir_value earlier = ir_not(ir, ir_binary(ir, LLVMShl, ir_index(ir, -1), shift));
    struct ir_value kept = ir_resize(ir, ir_load(ir, out, byte, 0), DTYPE_INT64);
    struct ir_value merged = ir_binary(ir, LLVMOr, ir_binary(ir, LLVMAnd, kept, earlier),
                                       ir_binary(ir, LLVMShl, bits, shift));
    ir_store(ir, out, byte, low_bytes(ir, merged, n_bytes ? n_bytes : 1));
    if (n_bytes) {
        struct ir_branch spills = ir_if(ir, ir_compare_with(ir, REL_GT, shift, 0));
        struct ir_value n_stored = ir_binary(ir, LLVMSub, ir_index(ir, block->lanes), shift);
        struct ir_value rest = ir_binary(ir, LLVMLShr, bits, n_stored);
        ir_store(ir, out, ir_with(ir, LLVMAdd, byte, n_bytes), low_bytes(ir, rest, 1));
        ir_end_if(ir, &spills);
    }
}
