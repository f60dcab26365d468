#include "codegen/ir/division.h"

#include "codegen/ir/floats.h"

#include <math.h>

static struct ir_value integer(struct ir *ir, struct ir_value model, int64_t value)
{
    return ir_constant(ir, model.dtype, model.lanes, (uint64_t)value);
}

/* No CPU divides vectors of integers. But a quotient that is not whole lies at least 1/b from every
 * whole number, which is more than a float with enough bits rounds it by. */
static struct ir_value truncated_quotient(struct ir *ir, struct ir_value a, struct ir_value b)
{
    int size = dtype_size(a.dtype);
    if (size == 8)
        return ir_binary(ir, dtypes[a.dtype].is_signed ? LLVMSDiv : LLVMUDiv, a, b);
    enum dtype real = size == 4 ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    struct ir_value dividend = ir_convert(ir, a, real);
    struct ir_value quotient = ir_float_binary(ir, LLVMFDiv, dividend, ir_convert(ir, b, real));
    return ir_resize(ir, ir_convert(ir, quotient, size == 4 ? a.dtype : DTYPE_INT32), a.dtype);
}

/* A divisor of 0 would trap, and so would -1 under the least integer. Both are replaced by 1, which
 * leaves the right remainder. */
static struct division divide_integers(struct ir *ir, struct ir_value a, struct ir_value b)
{
    struct ir_value zero = integer(ir, a, 0), one = integer(ir, a, 1);
    struct ir_value by_zero = ir_compare(ir, REL_EQ, b, zero);
    a = ir_choose(ir, by_zero, zero, a);
    b = ir_choose(ir, by_zero, one, b);
    if (dtypes[a.dtype].is_signed) {
        struct ir_value negates = ir_compare_with(ir, REL_EQ, b, -1);
        a = ir_choose(ir, negates, ir_binary(ir, LLVMSub, zero, a), a);
        b = ir_choose(ir, negates, one, b);
    }
    struct ir_value quotient = truncated_quotient(ir, a, b);
    struct ir_value rest = ir_binary(ir, LLVMSub, a, ir_binary(ir, LLVMMul, quotient, b));
    if (!dtypes[a.dtype].is_signed)
        return (struct division){ quotient, rest };

    struct ir_value signs_differ = ir_compare(ir, REL_LT, ir_binary(ir, LLVMXor, rest, b), zero);
    struct ir_value went_up =
        ir_binary(ir, LLVMAnd, signs_differ, ir_compare(ir, REL_LT | REL_GT, rest, zero));
    return (struct division){
        ir_choose(ir, went_up, ir_binary(ir, LLVMSub, quotient, one), quotient),
        ir_choose(ir, went_up, ir_binary(ir, LLVMAdd, rest, b), rest),
    };
}

/* A positive float, scaled by a power of two to lie from 1 to 2. */
static struct ir_value significand_of(struct ir *ir, struct ir_value x)
{
    int64_t unit = INT64_C(1) << dtypes[x.dtype].fraction_bits; /* also the least normal's bits */
    struct ir_value raised = ir_float_binary(ir, LLVMFMul, x, ir_real(ir, x, (double)unit));
    x = ir_choose(ir, ir_compare_with(ir, REL_LT, x, unit), raised, x);
    return ir_with(ir, LLVMOr, ir_with(ir, LLVMAnd, x, unit - 1), (int64_t)dtype_one(x.dtype));
}

/* One step of long division, which takes from `rest` as many as it can of the divisor times a power
 * of two. That power is chosen so that their number has under half of a float's bits. Its products
 * with the two halves of the divisor's bits are then exact, and so are both subtractions. */
static struct ir_value reduce(struct ir *ir, struct ir_value rest, struct ir_value divisor,
                              struct ir_value significand)
{
    int half = dtypes[rest.dtype].fraction_bits / 2;
    struct ir_value scale = ir_float_binary(
        ir, LLVMFMul, ir_with(ir, LLVMAnd, rest, (int64_t)float_infinity(rest.dtype)),
        ir_real(ir, rest, 2.0 / (1 << half)));
    struct ir_value scaled = ir_float_binary(ir, LLVMFMul, significand, scale);
    scaled = ir_choose(ir, ir_compare(ir, REL_GT, scaled, divisor), scaled, divisor);

    struct ir_value count =
        float_to_whole(ir, FN_FLOOR, ir_float_binary(ir, LLVMFDiv, rest, scaled));
    struct ir_value high = ir_with(ir, LLVMAnd, scaled, -(INT64_C(2) << half));
    struct ir_value low = ir_float_binary(ir, LLVMFSub, scaled, high);
    rest = ir_float_binary(ir, LLVMFSub, rest, ir_float_binary(ir, LLVMFMul, count, high));
    rest = ir_float_binary(ir, LLVMFSub, rest, ir_float_binary(ir, LLVMFMul, count, low));
    /* The quotient may have been rounded up to a whole number. */
    return ir_choose(ir, float_compare_with(ir, REL_LT, rest, 0),
                     ir_float_binary(ir, LLVMFAdd, rest, scaled), rest);
}

/* C's fmod(), which LLVM would call. It loops until the last lane is done: once for each 10 bits of
 * a float32 quotient, or 25 of a float64 one. */
static struct ir_value truncated_remainder(struct ir *ir, struct ir_value a, struct ir_value b)
{
    struct ir_value size = float_abs(ir, a), divisor = float_abs(ir, b);
    struct ir_value significand = significand_of(ir, divisor);
    struct ir_value is_defined =
        ir_binary(ir, LLVMAnd, float_compare_with(ir, REL_LT, size, INFINITY),
                  float_compare_with(ir, REL_GT, divisor, 0));
    struct ir_variable variable =
        ir_variable(ir, "rest", ir_choose(ir, is_defined, size, ir_real(ir, a, NAN)));

    struct ir_loop loop = ir_loop(ir, "long_division");
    struct ir_value rest = ir_get(ir, variable);
    struct ir_value is_left = ir_compare(ir, REL_GT | REL_EQ, rest, divisor);
    ir_while(ir, &loop, ir_any(ir, is_left));
    ir_set(ir, variable, ir_choose(ir, is_left, reduce(ir, rest, divisor, significand), rest));
    ir_end_loop(ir, &loop);
    return float_copy_sign(ir, rest, a);
}

/* Each rounding here is one that Python, NumPy and PyTorch make too. */
static struct division divide_floats(struct ir *ir, struct ir_value a, struct ir_value b)
{
    struct ir_value zero = ir_real(ir, a, 0), one = ir_real(ir, a, 1);
    struct ir_value rest = truncated_remainder(ir, a, b);
    struct ir_value signs_differ =
        ir_binary(ir, LLVMXor, ir_compare(ir, REL_LT, rest, zero), ir_compare(ir, REL_LT, b, zero));
    struct ir_value went_up =
        ir_binary(ir, LLVMAnd, signs_differ, ir_compare(ir, REL_LT | REL_GT, rest, zero));

    struct ir_value near = ir_float_binary(ir, LLVMFDiv, ir_float_binary(ir, LLVMFSub, a, rest), b);
    near = ir_float_binary(ir, LLVMFSub, near, ir_choose(ir, went_up, one, zero));
    struct ir_value whole = float_to_whole(ir, FN_FLOOR, near);
    struct ir_value fell_short =
        float_compare_with(ir, REL_GT, ir_float_binary(ir, LLVMFSub, near, whole), 0.5);
    whole = ir_float_binary(ir, LLVMFAdd, whole, ir_choose(ir, fell_short, one, zero));
    struct ir_value by_zero = ir_float_binary(ir, LLVMFMul, a, ir_real(ir, a, INFINITY));
    whole = ir_choose(ir, ir_compare(ir, REL_EQ, b, zero), by_zero, whole);

    rest = ir_choose(ir, went_up, ir_float_binary(ir, LLVMFAdd, rest, b), rest);
    return (struct division){ float_copy_sign(ir, whole, ir_binary(ir, LLVMXor, a, b)),
                              float_copy_sign(ir, rest, b) };
}

struct division divide_down(struct ir *ir, struct ir_value a, struct ir_value b)
{
    return dtype_is_float(a.dtype) ? divide_floats(ir, a, b) : divide_integers(ir, a, b);
}
