#include "codegen/ir/arithmetic.h"

#include "codegen/ir/cast.h"
#include "codegen/ir/division.h"
#include "codegen/ir/floats.h"
#include "codegen/ir/maths.h"

static struct ir_value as_unsigned(struct ir_value x)
{
    x.dtype = dtype_integer(dtype_size(x.dtype), false);
    return x;
}

/* LLVM makes a shift by the width or more poison. A negative count is taken for a huge one. */
static struct ir_value shift(struct ir *ir, LLVMOpcode opcode, struct ir_value x,
                             struct ir_value count)
{
    count = as_unsigned(count);
    struct ir_value most = ir_constant(ir, count.dtype, x.lanes, 8 * dtype_size(x.dtype) - 1);
    if (opcode == LLVMAShr)
        return ir_binary(ir, opcode, x, ir_minimum(ir, count, most));
    return ir_choose(ir, ir_compare(ir, REL_GT, count, most), ir_constant(ir, x.dtype, x.lanes, 0),
                     ir_binary(ir, opcode, x, count));
}

/* By squaring, until the last lane has no bit of its exponent left. */
static struct ir_value natural_power(struct ir *ir, struct ir_value base, struct ir_value exponent)
{
    struct ir_variable products =
        ir_variable(ir, "product", ir_constant(ir, base.dtype, base.lanes, 1));
    struct ir_variable squares = ir_variable(ir, "square", base);
    struct ir_variable bits_left = ir_variable(ir, "bits_left", exponent);

    struct ir_loop loop = ir_loop(ir, "power");
    struct ir_value product = ir_get(ir, products), bits = ir_get(ir, bits_left);
    ir_while(ir, &loop, ir_any(ir, ir_compare_with(ir, REL_LT | REL_GT, bits, 0)));
    struct ir_value square = ir_get(ir, squares);
    struct ir_value is_even = ir_compare_with(ir, REL_EQ, ir_with(ir, LLVMAnd, bits, 1), 0);
    ir_set(ir, products, ir_choose(ir, is_even, product, ir_binary(ir, LLVMMul, product, square)));
    ir_set(ir, squares, ir_binary(ir, LLVMMul, square, square));
    ir_set(ir, bits_left, ir_with(ir, LLVMLShr, bits, 1));
    ir_end_loop(ir, &loop);
    return product;
}

/* A negative power is 0, unless the base is 1 or -1. Then only the exponent's last bit matters. */
static struct ir_value integer_power(struct ir *ir, struct ir_value base, struct ir_value exponent)
{
    struct ir_value is_negative = ir_compare_with(ir, REL_LT, exponent, 0);
    struct ir_value power = natural_power(
        ir, base, ir_choose(ir, is_negative, ir_with(ir, LLVMAnd, exponent, 1), exponent));
    struct ir_value is_unit = ir_binary(ir, LLVMOr, ir_compare_with(ir, REL_EQ, base, 1),
                                        ir_compare_with(ir, REL_EQ, base, -1));
    return ir_choose(ir, ir_binary(ir, LLVMAnd, is_negative, ir_not(ir, is_unit)),
                     ir_constant(ir, base.dtype, base.lanes, 0), power);
}

static struct ir_value compute_integer(struct ir *ir, enum function function, struct ir_value a,
                                       struct ir_value b)
{
    static const LLVMOpcode opcodes[N_FUNCTIONS] = {
        [FN_ADD] = LLVMAdd, [FN_SUBTRACT] = LLVMSub, [FN_MULTIPLY] = LLVMMul,
        [FN_AND] = LLVMAnd, [FN_OR] = LLVMOr,        [FN_XOR] = LLVMXor,
    };
    struct ir_value zero = ir_constant(ir, a.dtype, a.lanes, 0);
    switch (function) {
    case FN_NEGATIVE:
        return ir_binary(ir, LLVMSub, zero, a);
    case FN_ABS:
        return ir_choose(ir, ir_compare(ir, REL_LT, a, zero), ir_binary(ir, LLVMSub, zero, a), a);
    case FN_INVERT:
        return ir_not(ir, a);
    case FN_FLOOR_DIVIDE:
        return divide_down(ir, a, b).quotient;
    case FN_REMAINDER:
        return divide_down(ir, a, b).remainder;
    case FN_MINIMUM:
    case FN_MAXIMUM:
        return ir_choose(ir, ir_compare(ir, function == FN_MINIMUM ? REL_LT : REL_GT, a, b), a, b);
    case FN_LEFT_SHIFT:
        return shift(ir, LLVMShl, a, b);
    case FN_RIGHT_SHIFT:
        return shift(ir, dtypes[a.dtype].is_signed ? LLVMAShr : LLVMLShr, a, b);
    case FN_INTEGER_POW:
        return integer_power(ir, a, b);
    default:
        return ir_binary(ir, opcodes[function], a, b);
    }
}

/* Of two zeros this gives `b`, as x86's instructions do. They also give `b` if either is NaN. */
static struct ir_value extreme(struct ir *ir, int relation, struct ir_value a, struct ir_value b)
{
    struct ir_value chosen = ir_choose(ir, ir_compare(ir, relation, a, b), a, b);
    return ir_choose(ir, ir_compare(ir, REL_UNORDERED, a, a), a, chosen);
}

/* Of float32 or float64. */
static struct ir_value compute_float(struct ir *ir, enum function function,
                                     const struct ir_value *args)
{
    static const LLVMOpcode opcodes[N_FUNCTIONS] = {
        [FN_ADD] = LLVMFAdd,
        [FN_SUBTRACT] = LLVMFSub,
        [FN_MULTIPLY] = LLVMFMul,
        [FN_DIVIDE] = LLVMFDiv,
    };
    switch (function) {
    case FN_SQRT:
        return ir_float_call(ir, "llvm.sqrt", args, 1);
    case FN_FLOOR:
    case FN_CEIL:
    case FN_TRUNC:
    case FN_ROUND:
        return float_to_whole(ir, function, args[0]);
    case FN_FLOOR_DIVIDE:
        return divide_down(ir, args[0], args[1]).quotient;
    case FN_REMAINDER:
        return divide_down(ir, args[0], args[1]).remainder;
    case FN_MINIMUM:
    case FN_MAXIMUM:
        return extreme(ir, function == FN_MINIMUM ? REL_LT : REL_GT, args[0], args[1]);
    default:
        return functions[function].is_approximate
                   ? maths_compute(ir, function, args)
                   : ir_float_binary(ir, opcodes[function], args[0], args[1]);
    }
}

static struct ir_value widened(struct ir *ir, struct ir_value x)
{
    return dtype_is_half(x.dtype) ? cast_value(ir, x, DTYPE_FLOAT32) : x;
}

/* Within one sign, the bits of neighbouring floats are neighbouring integers. */
static struct ir_value next_after(struct ir *ir, struct ir_value x, struct ir_value towards)
{
    struct ir_value a = widened(ir, x), b = widened(ir, towards);
    struct ir_value shrinks =
        ir_binary(ir, LLVMXor, ir_compare(ir, REL_LT, a, b), float_compare_with(ir, REL_GT, a, 0));
    struct ir_value next =
        ir_choose(ir, shrinks, ir_with(ir, LLVMSub, x, 1), ir_with(ir, LLVMAdd, x, 1));
    next = ir_choose(ir, float_compare_with(ir, REL_EQ, a, 0),
                     float_copy_sign(ir, ir_constant(ir, x.dtype, x.lanes, 1), towards), next);
    next = ir_choose(ir, ir_compare(ir, REL_EQ | REL_UNORDERED, a, b), towards, next);
    return ir_choose(ir, ir_compare(ir, REL_UNORDERED, a, a), x, next);
}

struct ir_value arithmetic_compute(struct ir *ir, enum function function,
                                   const struct ir_value *args)
{
    struct ir_value a = args[0], b = args[functions[function].n_args - 1];
    if (!dtype_is_float(a.dtype))
        return compute_integer(ir, function, a, b);

    /* These work on a float's own bits, so a half stays as it is. */
    switch (function) {
    case FN_NEGATIVE:
        return ir_with(ir, LLVMXor, a, (int64_t)float_sign_bit(a.dtype));
    case FN_ABS:
        return float_abs(ir, a);
    case FN_COPYSIGN:
        return float_copy_sign(ir, a, b);
    case FN_NEXTAFTER:
        return next_after(ir, a, b);
    default:
        break;
    }
    struct ir_value wide[] = { widened(ir, a), widened(ir, b) };
    struct ir_value result = compute_float(ir, function, wide);
    return dtype_is_half(a.dtype) ? cast_value(ir, result, a.dtype) : result;
}
