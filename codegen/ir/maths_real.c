#include "codegen/ir/maths_real.h"

#include "base/cleanup.h"

#include <assert.h>

const struct float_format *format_of(struct real x)
{
    static const struct float_format float32 = { 32, 23, 127, &float32_coefficients },
                                     float64 = { 64, 52, 1023, &float64_coefficients };
    assert(x.value.dtype == DTYPE_FLOAT32 || x.value.dtype == DTYPE_FLOAT64);
    return is_float32(x) ? &float32 : &float64;
}

struct real two_to(int exponent)
{
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    struct real power = { 0 };
    memcpy(&power.literal, &bits, sizeof bits);
    return power;
}

static struct real beside(struct real model, struct ir_value value)
{
    return (struct real){ model.ir, value };
}

struct real like(struct real model, struct real x)
{
    if (x.ir)
        return x;
    assert(model.ir);
    return beside(model, ir_real(model.ir, model.value, x.literal));
}

LLVMValueRef as_floats(struct ir *ir, struct ir_value x)
{
    LLVMTypeRef type = x.dtype == DTYPE_FLOAT32 ? LLVMFloatTypeInContext(ir->context)
                                                : LLVMDoubleTypeInContext(ir->context);
    return LLVMBuildBitCast(ir->builder, x.ref, x.lanes ? LLVMVectorType(type, x.lanes) : type, "");
}

struct real converted(struct real x, enum dtype dtype)
{
    return beside(x, ir_convert(x.ir, x.value, dtype));
}

static void match(struct real *a, struct real *b)
{
    *a = like(*b, *a);
    *b = like(*a, *b);
}

static struct real arithmetic(LLVMOpcode opcode, struct real a, struct real b)
{
    match(&a, &b);
    return beside(a, ir_float_binary(a.ir, opcode, a.value, b.value));
}

struct real add(struct real a, struct real b)
{
    return arithmetic(LLVMFAdd, a, b);
}

struct real sub(struct real a, struct real b)
{
    return arithmetic(LLVMFSub, a, b);
}

struct real mul(struct real a, struct real b)
{
    return arithmetic(LLVMFMul, a, b);
}

struct real quotient(struct real a, struct real b)
{
    return arithmetic(LLVMFDiv, a, b);
}

/* LLVM knows this difference for a negation, and folds it into an FMA. */
struct real negated(struct real x)
{
    return x.ir ? sub(lit(-0.0), x) : lit(-x.literal);
}

struct real absolute(struct real x)
{
    return beside(x, ir_float_call(x.ir, "llvm.fabs", &x.value, 1));
}

struct real square_root(struct real x)
{
    return beside(x, ir_float_call(x.ir, "llvm.sqrt", &x.value, 1));
}

struct real mad(struct real a, struct real b, struct real c)
{
    match(&a, &b);
    if (!has_fma(a))
        return add(mul(a, b), c);
    struct ir_value args[] = { a.value, b.value, like(a, c).value };
    return beside(a, ir_float_call(a.ir, "llvm.fma", args, 3));
}

/* Each step of Horner's rule waits for the last, so a long polynomial takes its terms two at a
 * time. The lowest decide the rounding error, and are still added one by one. */
struct real evaluate(const struct polynomial *polynomial, struct real x)
{
    enum { LEAST_FOR_PAIRS = 8, N_SINGLES = 2 };
    const double *terms = polynomial->terms;
    int n_left = polynomial->n_terms - 1;
    struct real sum = lit(terms[n_left]);
    if (polynomial->n_terms >= LEAST_FOR_PAIRS) {
        struct real square = mul(x, x);
        if (n_left % 2)
            sum = mad(sum, x, lit(terms[--n_left]));
        for (; n_left > N_SINGLES; n_left -= 2)
            sum = mad(sum, square, mad(x, lit(terms[n_left - 1]), lit(terms[n_left - 2])));
    }
    while (n_left)
        sum = mad(sum, x, lit(terms[--n_left]));
    return sum;
}

struct condition is(struct real a, int relation, struct real b)
{
    match(&a, &b);
    return (struct condition){ a.ir, ir_compare(a.ir, relation, a.value, b.value) };
}

struct condition both(struct condition a, struct condition b)
{
    return (struct condition){ a.ir, ir_binary(a.ir, LLVMAnd, a.mask, b.mask) };
}

struct condition either(struct condition a, struct condition b)
{
    return (struct condition){ a.ir, ir_binary(a.ir, LLVMOr, a.mask, b.mask) };
}

struct condition opposite(struct condition a)
{
    return (struct condition){ a.ir, ir_not(a.ir, a.mask) };
}

/* LLVM finds a minimum or a masked instruction only in a choice between floats. */
struct real choose(struct condition condition, struct real a, struct real b)
{
    match(&a, &b);
    return beside(a, ir_choose_number(condition.ir, condition.mask, a.value, b.value));
}

struct condition is_tiny(struct real size)
{
    return is(size, REL_LT, two_to(-format_of(size)->fraction_bits / 2 - 2));
}

struct real at_most(struct real x, struct real limit)
{
    return choose(is(limit, REL_LT, x), limit, x);
}

struct real at_least(struct real x, struct real limit)
{
    return choose(is(limit, REL_GT, x), limit, x);
}

struct ir_branch if_rarely(struct condition condition)
{
    struct ir *ir = condition.ir;
    LLVMBasicBlockRef before = LLVMGetInsertBlock(ir->builder);
    struct ir_branch branch = ir_if(ir, ir_any(ir, condition.mask));

    /* With these weights, LLVM spills registers inside the branch rather than around it. */
    static const char kind[] = "prof", name[] = "branch_weights";
    LLVMMetadataRef weights[] = {
        LLVMMDStringInContext2(ir->context, name, strlen(name)),
        LLVMValueAsMetadata(ir_constant(ir, DTYPE_INT32, 0, 1).ref),
        LLVMValueAsMetadata(ir_constant(ir, DTYPE_INT32, 0, 1000).ref),
    };
    LLVMMetadataRef node = LLVMMDNodeInContext2(ir->context, weights, COUNT_OF(weights));
    LLVMSetMetadata(LLVMGetBasicBlockTerminator(before),
                    LLVMGetMDKindIDInContext(ir->context, kind, strlen(kind)),
                    LLVMMetadataAsValue(ir->context, node));
    return branch;
}

struct ir_variable variable(const char *name, struct real initial)
{
    return ir_variable(initial.ir, name, initial.value);
}

struct real get(struct ir *ir, struct ir_variable variable)
{
    return (struct real){ ir, ir_get(ir, variable) };
}

void set_where(struct condition condition, struct ir_variable variable, struct real x)
{
    ir_set(condition.ir, variable, choose(condition, x, get(condition.ir, variable)).value);
}

struct real on_bits(LLVMOpcode opcode, struct real a, struct real b)
{
    match(&a, &b);
    return beside(a, ir_binary(a.ir, opcode, a.value, b.value));
}

struct real with_bits(LLVMOpcode opcode, struct real a, int64_t b)
{
    return beside(a, ir_with(a.ir, opcode, a.value, b));
}

struct condition has_sign(struct real x)
{
    x.value.dtype = dtype_integer(dtype_size(x.value.dtype), true);
    return (struct condition){ x.ir, ir_compare_with(x.ir, REL_LT, x.value, 0) };
}

struct real times_sign(struct real x, struct real sign)
{
    return on_bits(LLVMXor, x, on_bits(LLVMAnd, sign, lit(-0.0)));
}

/* Floats from two thirds of this to four thirds are one apart. */
static struct real shifter(struct real x, int offset)
{
    return lit(1.5 * two_to(format_of(x)->fraction_bits).literal + offset);
}

struct whole nearest_whole(struct real x, double factor, int offset)
{
    struct real sum = mad(x, lit(factor), shifter(x, offset));
    return (struct whole){ sub(sum, shifter(x, offset)), sum };
}

struct real power_of_two(struct real n)
{
    const struct float_format *format = format_of(n);
    return with_bits(LLVMShl, add(n, shifter(n, format->bias)), format->fraction_bits);
}
