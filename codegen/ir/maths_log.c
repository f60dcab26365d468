#include "codegen/ir/maths_log.h"

#include "codegen/ir/maths_exp.h"

#include <math.h>

/* x = 2^k * (1 + f), where 1 + f is from sqrt(1/2) to sqrt(2). If the logarithm of x is not finite,
 * then k is that logarithm, and the rest is still finite. */
struct factors {
    struct real k, f;
    struct real correction; /* what the low part of x adds to the logarithm */
};

/* Anything but a positive normal number. */
static struct condition is_unusual(struct real x)
{
    struct condition is_low = is(x, REL_LT | REL_UNORDERED, two_to(1 - format_of(x)->bias));
    return either(is_low, is(x, REL_EQ, lit(INFINITY)));
}

/* The low part of x may be the literal 0. */
static struct factors factorise(struct pair x)
{
    struct ir *ir = x.high.ir;
    const struct float_format *format = format_of(x.high);
    int shift = format->fraction_bits;

    /* An exponent becomes a float by being put in the low bits of `carrier`. That float is k plus
     * `excess`, through which the rare cases set k at no cost to the usual ones. */
    struct real carrier = two_to(shift), usual = like(x.high, lit(carrier.literal + format->bias));
    struct real zero = like(x.high, lit(0));
    struct ir_variable number = variable("number", x.high), excess = variable("excess", usual);
    struct ir_variable correction =
        variable("correction", x.low.ir ? quotient(x.low, x.high) : zero);

    struct condition unusual = is_unusual(x.high);
    struct ir_branch rare = if_rarely(unusual);
    struct real other = like(x.high, lit(carrier.literal + format->bias + shift));
    other = choose(is(x.high, REL_EQ, lit(INFINITY)), lit(-INFINITY), other);
    other = choose(is(x.high, REL_EQ, lit(0)), lit(INFINITY), other);
    other = choose(is(x.high, REL_LT | REL_UNORDERED, lit(0)), lit(NAN), other);
    set_where(unusual, excess, other);
    set_where(unusual, number, mul(x.high, two_to(shift)));
    set_where(unusual, correction, zero);
    ir_end_if(ir, &rare);

    /* The exponent of this steps up where the significand of x reaches sqrt(2). */
    struct real least = like(x.high, lit(M_SQRT1_2));
    struct real moved = on_bits(LLVMSub, lit(1), least);
    moved = on_bits(LLVMAdd, get(ir, number), moved);
    struct real exponent = on_bits(LLVMOr, with_bits(LLVMLShr, moved, shift), carrier);
    struct real fraction = with_bits(LLVMAnd, moved, (INT64_C(1) << shift) - 1);
    struct real k = sub(exponent, get(ir, excess));
    struct real f = sub(on_bits(LLVMAdd, fraction, least), lit(1));
    return (struct factors){ k, f, x.low.ir ? get(ir, correction) : lit(0) };
}

/* ln(1 + f) - f + extra. A division saves float64 more than a dozen terms. */
static struct real log_tail(struct real f, struct real extra)
{
    const struct polynomial *p = &coefficients_of(f)->log;
    if (is_float32(f)) {
        struct real square = mul(f, f);
        return mad(square, evaluate(p, f), extra);
    }
    struct real s = quotient(f, add(f, lit(2))), square = mul(s, s);
    struct real factor = evaluate(p, square);
    return mad(s, mad(square, factor, negated(f)), extra);
}

static struct real natural_log(struct factors x)
{
    const double *ln2 = coefficients_of(x.f)->ln2;
    struct real extra =
        x.correction.ir ? mad(x.k, lit(ln2[1]), x.correction) : mul(x.k, lit(ln2[1]));
    return mad(x.k, lit(ln2[0]), add(x.f, log_tail(x.f, extra)));
}

struct real maths_log(struct real x)
{
    return natural_log(factorise((struct pair){ x, lit(0) }));
}

struct real maths_log1p(struct real x)
{
    struct real result = natural_log(factorise(exact_sum(x, lit(1))));
    return choose(is(x, REL_EQ, lit(0)), x, result);
}

/* ln(1 + f) times a constant of two parts. */
static struct pair scaled_log(struct real f, const double factor[2])
{
    struct pair log = ordered_sum(f, log_tail(f, lit(0)));
    return pair_product(log, (struct pair){ lit(factor[0]), lit(factor[1]) });
}

struct real maths_log2(struct real x)
{
    struct factors parts = factorise((struct pair){ x, lit(0) });
    return add(parts.k, pair_rounded(scaled_log(parts.f, coefficients_of(x)->log2_e)));
}

struct real maths_log10(struct real x)
{
    const struct coefficients *c = coefficients_of(x);
    struct factors parts = factorise((struct pair){ x, lit(0) });
    struct pair log = scaled_log(parts.f, c->log10_e);
    log.low = mad(parts.k, lit(c->log10_2[1]), log.low);
    return mad(parts.k, lit(c->log10_2[0]), pair_rounded(log));
}

struct pair precise_log(struct real x)
{
    const struct coefficients *c = coefficients_of(x);
    struct factors parts = factorise((struct pair){ x, lit(0) });
    struct pair s = pair_quotient((struct pair){ parts.f, lit(0) }, ordered_sum(lit(2), parts.f));
    struct pair square = pair_product(s, s), cube = pair_product(square, s);
    struct real z = pair_rounded(square);
    struct real higher = mad(z, evaluate(&c->precise_log, z), lit(c->two_thirds[1]));
    struct pair tail = pair_product(cube, ordered_sum(lit(c->two_thirds[0]), higher));

    struct pair of_f = ordered_sum(add(s.high, s.high), tail.high);
    struct pair sum = ordered_sum(mul(parts.k, lit(c->ln2[0])), of_f.high);
    struct real low = add(mad(s.low, lit(2), tail.low), of_f.low);
    sum.low = mad(parts.k, lit(c->ln2[1]), add(sum.low, low));
    sum = pair_normalised(sum);
    sum.high = choose(is(absolute(parts.k), REL_LT, lit(INFINITY)), sum.high, parts.k);
    return sum;
}

/* ln(x + sqrt(x^2 + addend)), which for a large x is ln(2x). */
static struct real inverse_hyperbolic(struct real x, double addend)
{
    struct pair radicand = pair_normalised(pair_plus(exact_product(x, x), lit(addend)));
    struct pair sum = pair_normalised(pair_plus(pair_root(radicand), x));
    struct condition is_large = is(x, REL_GT, two_to(30));
    struct factors parts = factorise(pair_choose(is_large, (struct pair){ x, lit(0) }, sum));
    parts.k = choose(is_large, add(parts.k, lit(1)), parts.k);
    return natural_log(parts);
}

struct real maths_asinh(struct real x)
{
    struct real size = absolute(x), result = inverse_hyperbolic(size, 1);
    return choose(is_tiny(size), x, times_sign(result, x));
}

struct real maths_acosh(struct real x)
{
    struct real result = inverse_hyperbolic(x, -1);
    return choose(is(x, REL_LT, lit(1)), lit(NAN), result);
}

/* ln((1 + x) / (1 - x)) / 2 */
struct real maths_atanh(struct real x)
{
    struct real size = absolute(x);
    struct pair above = ordered_sum(lit(1), size), below = ordered_sum(lit(1), negated(size));
    struct real result = mul(natural_log(factorise(pair_quotient(above, below))), lit(0.5));
    return choose(is_tiny(size), x, times_sign(result, x));
}

/* larger + ln(1 + e^(smaller - larger)). The two cancel where e^x + e^y is near 1, so float32 is
 * computed in float64. */
struct real maths_logaddexp(struct real x, struct real y)
{
    if (is_float32(x)) {
        x = converted(x, DTYPE_FLOAT64);
        return converted(maths_logaddexp(x, converted(y, DTYPE_FLOAT64)), DTYPE_FLOAT32);
    }
    struct real larger = at_least(x, y), smaller = at_most(y, x);
    struct pair gap = exact_sum(smaller, negated(larger));
    gap = pair_choose(is(x, REL_EQ, y), (struct pair){ lit(0), lit(0) }, gap); /* infinities */

    struct exponential e = exp_in_parts(exp_bounded(gap));
    struct pair ratio = pair_normalised(exp_significand(e));
    struct pair sum = ordered_sum(lit(1), exp_scale(ratio.high, e.n));
    sum.low = add(sum.low, exp_scale(ratio.low, e.n));

    const double *ln2 = coefficients_of(x)->ln2;
    struct factors parts = factorise(sum);
    struct pair total = exact_sum(larger, mad(parts.k, lit(ln2[0]), parts.f));
    struct real tail = log_tail(parts.f, mad(parts.k, lit(ln2[1]), parts.correction));
    struct real result = add(total.high, add(total.low, tail));
    return choose(is(absolute(larger), REL_LT, lit(INFINITY)), result, total.high);
}
