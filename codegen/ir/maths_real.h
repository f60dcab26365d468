/* The notation that the maths functions are written in. A value knows its builder, and a literal
 * takes the dtype and lanes of the value beside it, so one formula serves float32 and float64.
 * One thread. */
#pragma once

#include "codegen/ir/ir.h"
#include "codegen/ir/maths_coefficients.h"

struct real {
    struct ir *ir; /* NULL in a literal */
    struct ir_value value;
    double literal;
};

struct condition {
    struct ir *ir;
    struct ir_value mask;
};

struct float_format {
    int n_bits;
    int fraction_bits;
    int bias; /* of the exponent */
    const struct coefficients *coefficients;
};

const struct float_format *format_of(struct real x);

static inline const struct coefficients *coefficients_of(struct real x)
{
    return format_of(x)->coefficients;
}

static inline bool is_float32(struct real x)
{
    return x.value.dtype == DTYPE_FLOAT32;
}

static inline bool has_fma(struct real x)
{
    return isas[x.ir->isa].has_fma;
}

/* Of the arguments of each function below, at least one is not a literal. */

static inline struct real lit(double number)
{
    return (struct real){ .literal = number };
}

/* 2^exponent, as a literal. */
struct real two_to(int exponent);

/* `x`, or if it is a literal, a constant of `model`'s dtype and lanes. */
struct real like(struct real model, struct real x);

/* The builder holds floats as integers. This is the value with LLVM's float type. */
LLVMValueRef as_floats(struct ir *ir, struct ir_value x);

/* To float32 or float64. */
struct real converted(struct real x, enum dtype dtype);

/* Arithmetic */

struct real add(struct real a, struct real b);
struct real sub(struct real a, struct real b);
struct real mul(struct real a, struct real b);
struct real quotient(struct real a, struct real b);
struct real negated(struct real x);
struct real absolute(struct real x);
struct real square_root(struct real x);

/* a * b + c. Only a target without FMA rounds the product. */
struct real mad(struct real a, struct real b, struct real c);

struct real evaluate(const struct polynomial *polynomial, struct real x);

/* Conditions */

/* Takes a set of `enum relation`. */
struct condition is(struct real a, int relation, struct real b);
struct condition both(struct condition a, struct condition b);
struct condition either(struct condition a, struct condition b);
struct condition opposite(struct condition a);
struct real choose(struct condition condition, struct real a, struct real b);

/* Whether an odd function with a slope of 1 at 0 rounds to its argument, of this size. */
struct condition is_tiny(struct real size);

/* These are `x` if either argument is NaN. */
struct real at_most(struct real x, struct real limit);
struct real at_least(struct real x, struct real limit);

/* Begins code that runs only if some lane needs it, and is kept out of the usual path. It must
 * leave the other lanes as they are. ir_end_if() ends it. */
struct ir_branch if_rarely(struct condition condition);

/* Carries a value out of a branch. */
struct ir_variable variable(const char *name, struct real initial);
struct real get(struct ir *ir, struct ir_variable variable);
void set_where(struct condition condition, struct ir_variable variable, struct real x);

/* Bits */

/* Integer arithmetic on the bits of two floats, or of one and an integer. */
struct real on_bits(LLVMOpcode opcode, struct real a, struct real b);
struct real with_bits(LLVMOpcode opcode, struct real a, int64_t b);

struct condition has_sign(struct real x);

/* `x`, negated where the sign bit of `sign` is set. */
struct real times_sign(struct real x, struct real sign);

/* Whole numbers */

/* Adding a large constant rounds a number to a whole one, and leaves that in the sum's low bits.
 * This needs neither a rounding instruction nor a conversion, which some targets lack. */
struct whole {
    struct real number;
    struct real low_bits; /* hold the number plus an offset */
};

/* The whole number nearest x * factor, which must be less than 2^(fraction_bits - 2) in size. */
struct whole nearest_whole(struct real x, double factor, int offset);

/* 2^n, for a whole n that a normal number's exponent can be. */
struct real power_of_two(struct real n);
