/* Where a processor cannot convert halves, LLVM would call a library, so those conversions are
 * spelt out in integers. */
#include "codegen/ir/cast.h"

#include "codegen/ir/floats.h"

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

static struct ir_value narrow_to_float16(struct ir *ir, struct ir_value x)
{
    if (isas[ir->isa].converts_float16)
        return ir_convert(ir, x, DTYPE_FLOAT16);
    struct ir_value bits = as(x, DTYPE_INT32);
    struct ir_value magnitude = ir_with(ir, LLVMAnd, bits, INT32_MAX);
    struct ir_value normal = drop_bits(ir, ir_with(ir, LLVMSub, magnitude, F32_F16_REBIAS), 13);
    struct ir_value aligned = ir_float_binary(ir, LLVMFAdd, magnitude, like(ir, bits, F32_HALF));
    struct ir_value result = ir_choose(ir, ir_compare_with(ir, REL_LT, magnitude, F32_F16_NORMAL),
                                       ir_with(ir, LLVMSub, aligned, F32_HALF), normal);
    result = ir_choose(ir, ir_compare_with(ir, REL_LT, magnitude, F32_F16_OVERFLOW), result,
                       like(ir, bits, float_infinity(DTYPE_FLOAT16)));
    /* A NaN is made quiet and keeps the top of its payload, as with the instruction. */
    struct ir_value nan = ir_with(ir, LLVMLShr, ir_with(ir, LLVMOr, magnitude, F32_QUIET), 13);
    result = ir_choose(ir, ir_compare_with(ir, REL_GT, magnitude, F32_INFINITY),
                       ir_with(ir, LLVMAnd, nan, 0x7fff), result);
    struct ir_value sign = ir_with(ir, LLVMAnd, ir_with(ir, LLVMLShr, bits, 16), 0x8000);
    return as(ir_resize(ir, ir_binary(ir, LLVMOr, result, sign), DTYPE_INT16), DTYPE_FLOAT16);
}

/* Rounding could carry a NaN's payload into its sign, so a NaN is first made the plain quiet one.
 */
static struct ir_value narrow_to_bfloat16(struct ir *ir, struct ir_value x)
{
    struct ir_value bits = as(x, DTYPE_INT32);
    struct ir_value nan =
        ir_with(ir, LLVMOr, ir_with(ir, LLVMAnd, bits, INT32_MIN), F32_INFINITY | F32_QUIET);
    bits = ir_choose(ir, ir_compare(ir, REL_UNORDERED, x, x), nan, bits);
    return as(ir_resize(ir, drop_bits(ir, bits, 16), DTYPE_INT16), DTYPE_BFLOAT16);
}

/* Clears the last `n` bits, and sets the one before them if any was set. A later rounding to fewer
 * bits then gives what it would have given for `x`. */
static struct ir_value fold_bits(struct ir *ir, struct ir_value x, int n)
{
    int64_t dropped = (INT64_C(1) << n) - 1;
    struct ir_value sticky = ir_with(ir, LLVMAdd, ir_with(ir, LLVMAnd, x, dropped), dropped);
    return ir_with(ir, LLVMAnd, ir_binary(ir, LLVMOr, x, sticky), ~dropped);
}

/* Folds the bits of a 64-bit integer that float64 would drop. */
static struct ir_value round_to_odd(struct ir *ir, struct ir_value x)
{
    enum { EXACT_BITS = 53 };
    struct ir_value folded = fold_bits(ir, x, 64 - EXACT_BITS);
    int64_t bias = dtypes[x.dtype].is_signed ? INT64_C(1) << (EXACT_BITS - 1) : 0;
    struct ir_value excess = ir_with(ir, LLVMLShr, ir_with(ir, LLVMAdd, x, bias), EXACT_BITS);
    return ir_choose(ir, ir_compare_with(ir, REL_EQ, excess, 0), x, folded);
}

/* LLVM's own saturating conversion goes lane by lane on x86. The lanes in which the plain one gives
 * poison are never chosen. */
static struct ir_value saturate(struct ir *ir, struct ir_value x, enum dtype dtype)
{
    struct ir_value least = ir_real(ir, x, (double)integer_min(dtype));
    struct ir_value raised = ir_choose(ir, ir_compare(ir, REL_GT, x, least), x, least);
    if (dtypes[dtype].is_signed)
        raised = ir_choose(ir, ir_compare(ir, REL_UNORDERED, x, x), like(ir, x, 0), raised);
    if (dtype_size(dtype) < 4) {
        struct ir_value most = ir_real(ir, x, (double)integer_max(dtype));
        raised = ir_choose(ir, ir_compare(ir, REL_LT, raised, most), raised, most);
        return ir_resize(ir, ir_convert(ir, raised, DTYPE_INT32), dtype);
    }
    /* The float may not hold the greatest integer, but it holds the power of two after it. */
    return ir_choose(ir, float_compare_with(ir, REL_LT, raised, (double)(integer_max(dtype) + 1)),
                     ir_convert(ir, raised, dtype),
                     ir_constant(ir, dtype, x.lanes, (uint64_t)integer_max(dtype)));
}

static struct ir_value convert(struct ir *ir, struct ir_value x, enum dtype dtype)
{
    if (dtype_is_float(x.dtype) && !dtype_is_float(dtype))
        return saturate(ir, x, dtype);
    /* On NEON, LLVM 19 takes a vector of 64-bit integers to float32 by way of float64. */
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
    if (dtype_is_half(x.dtype))
        x = widen_half(ir, x);
    if (!dtype_is_half(dtype))
        return convert(ir, x, dtype);
    x = convert(ir, x, DTYPE_FLOAT32);
    return dtype == DTYPE_FLOAT16 ? narrow_to_float16(ir, x) : narrow_to_bfloat16(ir, x);
}

/* Two bits more than the half has are enough to round by, and float32 holds that many exactly. */
struct ir_value cast_rounding_once(struct ir *ir, struct ir_value x, enum dtype dtype)
{
    if (!dtype_is_half(dtype) || dtype_size(x.dtype) < 4)
        return cast_value(ir, x, dtype);
    if (x.dtype == DTYPE_INT64 || x.dtype == DTYPE_UINT64)
        x = round_to_odd(ir, x);
    x = ir_convert(ir, x, DTYPE_FLOAT64);
    int n_spare_bits = dtypes[x.dtype].fraction_bits - dtypes[dtype].fraction_bits - 2;
    return cast_value(ir, fold_bits(ir, x, n_spare_bits), dtype);
}
