/* x86 has an instruction for the one way, and LLVM a good sequence for the other. For NEON, LLVM 19
 * would often go lane by lane. */
#include "codegen/cpu/bits.h"

/* 1, 2, 4 and so on to 128, over and over. */
static struct ir_value bit_of_each_lane(struct ir *ir, int lanes)
{
    uint8_t bytes[MAX_LANES];
    for (int i = 0; i < lanes; i++)
        bytes[i] = 1 << i % 8;
    return ir_bytes(ir, bytes, lanes);
}

/* The sums of neighbours, over `a` and then `b`. */
static struct ir_value add_pairs(struct ir *ir, struct ir_value a, struct ir_value b)
{
    LLVMTypeRef type = LLVMTypeOf(a.ref);
    a.ref =
        ir_intrinsic(ir, "llvm.aarch64.neon.addp", &type, 1, (LLVMValueRef[]){ a.ref, b.ref }, 2);
    return a;
}

/* Each lane keeps its own bit, and three rounds of pairs sum eight lanes into a byte. The rounds
 * also merge the registers, so one move takes all the bits out of the vector unit. */
static struct ir_value neon_mask_to_bits(struct ir *ir, struct ir_value mask)
{
    struct ir_value bytes = ir_choose(ir, mask, bit_of_each_lane(ir, mask.lanes),
                                      ir_constant(ir, DTYPE_UINT8, mask.lanes, 0));
    int width = mask.lanes < 16 ? 8 : 16, n = mask.lanes / width;
    struct ir_value sums[MAX_LANES / 16] = { 0 };
    for (int i = 0; i < n; i++)
        sums[i] = ir_slice(ir, bytes, i * width, width);
    for (int round = 0; round < 3; round++, n = (n + 1) / 2)
        for (int i = 0; i < n; i += 2)
            sums[i / 2] = add_pairs(ir, sums[i], sums[n > 1 ? i + 1 : i]);
    enum dtype word = dtype_integer(mask.lanes / 8, false);
    struct ir_value words = ir_reinterpret(ir, sums[0], word, width / dtype_size(word));
    return ir_resize(ir, ir_lane(ir, words, ir_index(ir, 0)), DTYPE_INT64);
}

/* Each lane gets the byte that has its bit, and tests it. */
static struct ir_value neon_bits_to_mask(struct ir *ir, struct ir_value bits, int lanes)
{
    int numbers[MAX_LANES];
    for (int i = 0; i < lanes; i++)
        numbers[i] = i / 8;
    struct ir_value bytes = ir_reinterpret(ir, ir_splat(ir, bits, 2), DTYPE_UINT8, 16);
    bytes = lanes <= 8 ? ir_splat(ir, ir_resize(ir, bits, DTYPE_UINT8), lanes)
                       : ir_pick(ir, bytes, numbers, lanes);
    return ir_compare_with(ir, REL_LT | REL_GT,
                           ir_binary(ir, LLVMAnd, bytes, bit_of_each_lane(ir, lanes)), 0);
}

struct ir_value mask_to_bits(struct ir *ir, struct ir_value mask)
{
    if (ir->isa == ISA_NEON && mask.lanes >= 8)
        return neon_mask_to_bits(ir, mask);
    LLVMValueRef bits =
        LLVMBuildBitCast(ir->builder, mask.ref, LLVMIntTypeInContext(ir->context, mask.lanes), "");
    bits = LLVMBuildZExtOrBitCast(ir->builder, bits, ir_type(ir, DTYPE_INT64, 0), "");
    return (struct ir_value){ bits, DTYPE_INT64, 0 };
}

struct ir_value bits_to_mask(struct ir *ir, struct ir_value bits, int lanes)
{
    if (ir->isa == ISA_NEON && lanes > 1)
        return neon_bits_to_mask(ir, bits, lanes);
    bits.ref = LLVMBuildTruncOrBitCast(ir->builder, bits.ref,
                                       LLVMIntTypeInContext(ir->context, lanes), "");
    return ir_reinterpret(ir, bits, DTYPE_MASK, lanes);
}
