/* Where a processor cannot convert halves, LLVM would call a library, so those conversions are
 * spelt out in integers. */
#include "codegen/ir/cast.h"

/* The bits of float32s. */
enum {
    F32_INFINITY = 0x7f800000,
    F32_QUIET = 0x00400000,
    F32_HALF = 0x3f000000,         /* 0.5, whose last bit is worth float16's least subnormal */
    F32_2_TO_112 = 0x77800000,     /* from float16's bias to float32's */
    F32_F16_NORMAL = 0x38800000,   /* float16's least normal value */
    F32_F16_OVERFLOW = 0x477ff000, /* the least that rounds to float16's infinity */
    F32_F16_REBIAS = 0x38000000,
};

static struct ir_value like(struct ir *ir, struct ir_value model, uint64_t bits)
{
    return ir_constant(ir, model.dtype, model.lanes, bits);
}

static struct ir_value as(struct ir_value x, enum dtype dtype)
{
    x.dtype = dtype;
    return x;
}

static struct ir_value widen_half(struct ir *ir, struct ir_value x)
{
    if (x.dtype == DTYPE_FLOAT16 && isas[ir->isa].converts_float16)
        return ir_convert(ir, x, DTYPE_FLOAT32);
    struct ir_value bits = ir_resize(ir, as(x, DTYPE_UINT16), DTYPE_INT32);
    struct ir_value high = ir_with(ir, LLVMShl, bits, 16);
    if (x.dtype == DTYPE_BFLOAT16)
        return as(high, DTYPE_FLOAT32);

    struct ir_value magnitude = ir_with(ir, LLVMAnd, bits, 0x7fff);
    struct ir_value moved = ir_with(ir, LLVMShl, magnitude, 13);
    struct ir_value result = ir_float_binary(ir, LLVMFMul, moved, like(ir, bits, F32_2_TO_112));
    result = ir_choose(ir, ir_compare_with(ir, REL_EQ, magnitude, 0x7c00),
                       like(ir, bits, F32_INFINITY), result);
    /* Made quiet, as the instruction does. */
    result = ir_choose(ir, ir_compare_with(ir, REL_GT, magnitude, 0x7c00),
                       ir_with(ir, LLVMOr, moved, F32_INFINITY | F32_QUIET), result);
    return as(ir_binary(ir, LLVMOr, result, ir_with(ir, LLVMAnd, high, INT32_MIN)), DTYPE_FLOAT32);
}

/* To nearest, ties to even. */
static struct ir_value drop_bits(struct ir *ir, struct ir_value x, int n)
{
    struct ir_value is_odd = ir_with(ir, LLVMAnd, ir_with(ir, LLVMLShr, x, n), 1);
    x = ir_binary(ir, LLVMAdd, ir_with(ir, LLVMAdd, x, (1 << (n - 1)) - 1), is_odd);
    return ir_with(ir, LLVMLShr, x, n);
}

static struct ir_value magnitude_as_float16(struct ir *ir, struct ir_value magnitude)
{
    struct ir_value normal = drop_bits(ir, ir_with(ir, LLVMSub, magnitude, F32_F16_REBIAS), 13);
    struct ir_value aligned =
        ir_float_binary(ir, LLVMFAdd, magnitude, like(ir, magnitude, F32_HALF));
    struct ir_value finite = ir_choose(ir, ir_compare_with(ir, REL_LT, magnitude, F32_F16_NORMAL),
                                       ir_with(ir, LLVMSub, aligned, F32_HALF), normal);
    return ir_choose(ir, ir_compare_with(ir, REL_LT, magnitude, F32_F16_OVERFLOW), finite,
                     like(ir, magnitude, float_infinity(DTYPE_FLOAT16)));
}

static struct ir_value narrow_to_half(struct ir *ir, struct ir_value x, enum dtype dtype)
{
    struct ir_value bits = as(x, DTYPE_INT32);
    struct ir_value magnitude = ir_with(ir, LLVMAnd, bits, INT32_MAX);
    struct ir_value result =
        dtype == DTYPE_FLOAT16 ? magnitude_as_float16(ir, magnitude) : drop_bits(ir, magnitude, 16);
    uint64_t nan = float_infinity(dtype) | 1U << (dtypes[dtype].fraction_bits - 1);
    result = ir_choose(ir, ir_compare_with(ir, REL_GT, magnitude, F32_INFINITY),
                       like(ir, bits, nan), result);
    struct ir_value sign = ir_with(ir, LLVMAnd, ir_with(ir, LLVMLShr, bits, 16), 0x8000);
    return as(ir_resize(ir, ir_binary(ir, LLVMOr, result, sign), DTYPE_INT16), dtype);
}

static bool is_half(enum dtype dtype)
{
    return dtype_is_float(dtype) && dtype_size(dtype) == 2;
}

/* On NEON, LLVM 19 takes a vector of 64-bit integers to float32 by way of float64, which rounds
 * twice. So the bits that float64 would drop are first folded into the last one that it keeps. */
static struct ir_value round_to_odd(struct ir *ir, struct ir_value x)
{
    enum { EXACT_BITS = 53, DROPPED = (1 << (64 - EXACT_BITS)) - 1 };
    struct ir_value sticky = ir_with(ir, LLVMAdd, ir_with(ir, LLVMAnd, x, DROPPED), DROPPED);
    struct ir_value folded = ir_with(ir, LLVMAnd, ir_binary(ir, LLVMOr, x, sticky), ~DROPPED);
    int64_t bias = dtypes[x.dtype].is_signed ? INT64_C(1) << (EXACT_BITS - 1) : 0;
    struct ir_value excess = ir_with(ir, LLVMLShr, ir_with(ir, LLVMAdd, x, bias), EXACT_BITS);
    return ir_choose(ir, ir_compare_with(ir, REL_EQ, excess, 0), x, folded);
}

static struct ir_value convert(struct ir *ir, struct ir_value x, enum dtype dtype)
{
    bool is_long = x.dtype == DTYPE_INT64 || x.dtype == DTYPE_UINT64;
    if (isas[ir->isa].rounds_int64_twice && is_long && dtype == DTYPE_FLOAT32)
        x = round_to_odd(ir, x);
    return ir_convert(ir, x, dtype);
}

struct ir_value cast_value(struct ir *ir, struct ir_value x, enum dtype dtype)
{
    if (x.dtype == DTYPE_MASK)
        return ir_choose(ir, x, ir_constant(ir, dtype, x.lanes, dtype_one(dtype)),
                         ir_constant(ir, dtype, x.lanes, 0));
    if (is_half(x.dtype))
        x = widen_half(ir, x);
    if (is_half(dtype))
        return narrow_to_half(ir, convert(ir, x, DTYPE_FLOAT32), dtype);
    return convert(ir, x, dtype);
}
