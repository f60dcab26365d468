#include "codegen/ir/floats.h"

struct ir_value float_abs(struct ir *ir, struct ir_value x)
{
    return ir_with(ir, LLVMAnd, x, (int64_t)(float_sign_bit(x.dtype) - 1));
}

struct ir_value float_copy_sign(struct ir *ir, struct ir_value x, struct ir_value sign)
{
    sign = ir_with(ir, LLVMAnd, sign, (int64_t)float_sign_bit(x.dtype));
    return ir_binary(ir, LLVMOr, float_abs(ir, x), sign);
}

struct ir_value float_compare_with(struct ir *ir, int relation, struct ir_value x, double value)
{
    return ir_compare(ir, relation, x, ir_real(ir, x, value));
}

/* From `limit` on, floats are whole numbers. So adding it to a smaller one rounds that. */
static struct ir_value round_by_adding(struct ir *ir, struct ir_value x)
{
    struct ir_value size = float_abs(ir, x);
    struct ir_value limit = ir_real(ir, x, (double)(UINT64_C(1) << dtypes[x.dtype].fraction_bits));
    struct ir_value whole =
        ir_float_binary(ir, LLVMFSub, ir_float_binary(ir, LLVMFAdd, size, limit), limit);
    return ir_choose(ir, ir_compare(ir, REL_LT, size, limit), float_copy_sign(ir, whole, x), x);
}

static struct ir_value to_whole_by_adding(struct ir *ir, enum function function, struct ir_value x)
{
    if (function == FN_ROUND)
        return round_by_adding(ir, x);
    struct ir_value from = function == FN_TRUNC ? float_abs(ir, x) : x;
    struct ir_value whole = round_by_adding(ir, from);
    bool is_up = function == FN_CEIL;
    struct ir_value step = ir_choose(ir, ir_compare(ir, is_up ? REL_LT : REL_GT, whole, from),
                                     ir_real(ir, x, is_up ? 1 : -1), ir_real(ir, x, 0));
    return float_copy_sign(ir, ir_float_binary(ir, LLVMFAdd, whole, step), x);
}

struct ir_value float_to_whole(struct ir *ir, enum function function, struct ir_value x)
{
    static const char *const intrinsics[] = { [FN_FLOOR] = "llvm.floor",
                                              [FN_CEIL] = "llvm.ceil",
                                              [FN_TRUNC] = "llvm.trunc",
                                              [FN_ROUND] = "llvm.roundeven" };
    /* Without the instruction, LLVM would call libm. */
    return isas[ir->isa].cannot_round ? to_whole_by_adding(ir, function, x)
                                      : ir_float_call(ir, intrinsics[function], &x, 1);
}
