#include "codegen/ir/maths_exp.h"

#include "base/cleanup.h"

#include <math.h>

/* Beyond this, e^x is 0 or infinite by far. Here the n of 2^n is twice the bias. */
static double exp_limit(struct real x)
{
    return 2 * format_of(x)->bias * M_LN2;
}

static struct whole doublings(struct real x)
{
    return nearest_whole(x, M_LOG2E, 2 * format_of(x)->bias);
}

static bool scales_natively(struct real x)
{
    int n_bytes = x.value.lanes * dtype_size(x.value.dtype);
    return isas[x.ir->isa].scale_intrinsics[0] && n_bytes >= isas[x.ir->isa].vector_bytes &&
           __builtin_popcount(n_bytes) == 1;
}

/* x * 2^n in the lanes that are `kept`, and 0 in the others. */
static struct ir_value scale_natively(struct ir *ir, struct ir_value x, struct ir_value n,
                                      struct ir_value kept)
{
    if (x.lanes * dtype_size(x.dtype) > isas[ir->isa].vector_bytes) {
        struct ir_value halves[2];
        for (int i = 0, lanes = x.lanes / 2; i < 2; i++)
            halves[i] = scale_natively(ir, ir_slice(ir, x, i * lanes, lanes),
                                       ir_slice(ir, n, i * lanes, lanes),
                                       ir_slice(ir, kept, i * lanes, lanes));
        return ir_join(ir, halves[0], halves[1]);
    }
    enum { CURRENT_ROUNDING = 4 };
    bool is_narrow = x.dtype == DTYPE_FLOAT32;
    LLVMValueRef args[] = {
        as_floats(ir, x),
        as_floats(ir, n),
        as_floats(ir, ir_real(ir, x, 0)),
        ir_reinterpret(ir, kept, is_narrow ? DTYPE_UINT16 : DTYPE_UINT8, 0).ref,
        ir_constant(ir, DTYPE_INT32, 0, CURRENT_ROUNDING).ref,
    };
    x.ref =
        ir_intrinsic(ir, isas[ir->isa].scale_intrinsics[!is_narrow], NULL, 0, args, COUNT_OF(args));
    return ir_reinterpret(ir, x, x.dtype, x.lanes);
}

/* 2^n may be out of range while the product is not, so it is applied in two halves. The first
 * product is exact, so AVX-512's one instruction gives the same bits, and exp then takes two thirds
 * of the time. But on Intel it is 25 times as slow where it underflows, as it would all through a
 * masked softmax. So the lanes that must round to 0 are left out. */
struct real exp_scale(struct real x, struct whole n)
{
    const struct float_format *format = format_of(x);
    int shift = format->fraction_bits;
    if (scales_natively(x)) {
        struct condition kept =
            is(n.number, REL_GT | REL_UNORDERED, lit(-format->bias - shift - 2));
        return (struct real){ x.ir, scale_natively(x.ir, x.value, n.number.value, kept.mask) };
    }
    struct real half = with_bits(LLVMShl, with_bits(LLVMLShr, n.low_bits, 1), shift);
    struct real rest = on_bits(LLVMSub, with_bits(LLVMShl, n.low_bits, shift), half);
    return mul(mul(x, half), rest);
}

/* For x up to the limit. Scaling natively needs no lower one, since it leaves those lanes out. */
static struct real bounded_exp(struct real x)
{
    const struct coefficients *c = coefficients_of(x);
    if (!scales_natively(x))
        x = at_least(x, lit(-exp_limit(x)));
    struct whole n = doublings(x);
    struct real r = mad(n.number, lit(-c->ln2[1]), mad(n.number, lit(-c->ln2[0]), x));
    struct real p = evaluate(&c->expm1, r);
    if (!has_fma(x)) /* Horner's last steps would each round twice */
        return exp_scale(add(mad(mul(r, r), p, r), lit(1)), n);
    return exp_scale(mad(mad(p, r, lit(1)), r, lit(1)), n);
}

struct real maths_exp(struct real x)
{
    return bounded_exp(at_most(x, lit(exp_limit(x))));
}

struct exponential exp_in_parts(struct pair x)
{
    const struct coefficients *c = coefficients_of(x.high);
    struct whole n = doublings(x.high);
    struct real head = mad(n.number, lit(-c->ln2[0]), x.high);
    struct real low = mad(n.number, lit(-c->ln2[1]), x.low), r = add(head, low);
    struct real square = mul(r, r);
    return (struct exponential){ n, head, mad(square, evaluate(&c->expm1, r), low) };
}

struct pair exp_bounded(struct pair x)
{
    struct real limit = lit(exp_limit(x.high));
    x.low = choose(is(absolute(x.high), REL_LT, limit), x.low, lit(0));
    x.high = at_most(at_least(x.high, negated(limit)), limit);
    return x;
}

struct pair exp_significand(struct exponential e)
{
    struct pair sum = ordered_sum(lit(1), e.head);
    return (struct pair){ sum.high, add(sum.low, e.tail) };
}

/* 2^-n, or something too small to matter beside 1. */
static struct real inverse_power(struct real n)
{
    return power_of_two(at_least(negated(n), lit(-100)));
}

/* 2^n * (significand - 2^-n) */
struct real maths_expm1(struct real x)
{
    struct real rounds_to_minus_one = lit(-40);
    struct real bounded = at_most(at_least(x, rounds_to_minus_one), lit(exp_limit(x)));
    struct exponential e = exp_in_parts((struct pair){ bounded, lit(0) });
    struct real one = inverse_power(e.n.number);
    struct pair difference = pair_plus(exp_significand(e), negated(one));
    struct real result = exp_scale(pair_rounded(difference), e.n);
    return choose(is(x, REL_EQ, lit(0)), x, result);
}

/* (e^x + sign * e^-x) / 2 for x >= 0, as 2^n * (significand + sign * 2^-2n / significand) / 2. */
static struct real hyperbolic(struct real x, double sign)
{
    struct exponential e = exp_in_parts((struct pair){ at_most(x, lit(exp_limit(x))), lit(0) });
    struct pair rising = pair_normalised(exp_significand(e));
    struct real weight = mul(inverse_power(add(e.n.number, e.n.number)), lit(sign));
    struct pair falling = pair_quotient((struct pair){ weight, lit(0) }, rising);
    struct pair sum = pair_plus(rising, falling.high);
    return exp_scale(mul(add(sum.high, add(sum.low, falling.low)), lit(0.5)), e.n);
}

struct real maths_sinh(struct real x)
{
    struct real size = absolute(x), result = hyperbolic(size, -1);
    return choose(is_tiny(size), x, times_sign(result, x));
}

struct real maths_cosh(struct real x)
{
    return hyperbolic(absolute(x), 1);
}

/* a / (1 + b) in all but one rounding. The shortcuts below are too near 2 ULP without FMA. */
static struct real over_one_plus(struct real a, struct real b)
{
    return pair_rounded(pair_quotient((struct pair){ a, lit(0) }, exact_sum(b, lit(1))));
}

/* h / (h + 1), where h = (e^2x - 1) / 2. */
struct real maths_tanh(struct real x)
{
    const struct float_format *format = format_of(x);
    const struct coefficients *c = format->coefficients;
    struct real rounds_to_one = lit(is_float32(x) ? 10 : 20);
    struct real size = at_most(absolute(x), rounds_to_one);
    struct whole n = nearest_whole(size, 2 * M_LOG2E, format->bias);

    /* By luck, float32 rounds ln(2) so well that one part does for these few multiples. */
    struct real head, tail;
    if (is_float32(x) && has_fma(x)) {
        head = mad(n.number, lit(-M_LN2 / 2), size);
        struct real square = mul(head, head);
        tail = mul(square, evaluate(&c->tanh, head));
    } else {
        head = mad(n.number, lit(-c->ln2[0] / 2), size);
        struct real low = mul(n.number, lit(-c->ln2[1] / 2)), r = add(head, low);
        struct real square = mul(r, r);
        tail = mad(square, evaluate(&c->tanh, r), low);
    }
    struct real scale = with_bits(LLVMShl, n.low_bits, format->fraction_bits);
    struct real h = mad(scale, tail, mad(scale, head, mad(scale, lit(0.5), lit(-0.5))));
    if (!has_fma(x))
        return times_sign(over_one_plus(h, h), x);

    /* Also t = h - h * t. For a small h, that all but removes the error of rounding h + 1. */
    struct real t = quotient(h, add(h, lit(1))), refined = mad(negated(t), h, h);
    return times_sign(choose(is(h, REL_LT, lit(0.5)), refined, t), x);
}

/* With e = e^-|x| and q = e / (1 + e), this is 1 - q, or for a negative x it is q. That is taken as
 * e - e * q, in which the errors of the sum and the quotient count for less. */
struct real maths_sigmoid(struct real x)
{
    struct real e = bounded_exp(on_bits(LLVMOr, x, lit(-0.0)));
    struct real base = choose(is(x, REL_LT, lit(0)), e, lit(1));
    if (!has_fma(x))
        return over_one_plus(base, e);
    struct real q = quotient(e, add(e, lit(1)));
    return mad(negated(q), base, base);
}
