#include "codegen/ir/maths_trig.h"

#include "codegen/ir/maths_angle.h"

/* Moves a bit of the count of quarter turns to where a float has its sign. */
static struct real quarters_bit(struct real quarters, int bit)
{
    return with_bits(LLVMShl, quarters, format_of(quarters)->n_bits - 1 - bit);
}

/* The sine of an angle that is not negative, plus so many quarter turns. */
static struct real sine(struct real angle, int n_quarters)
{
    const struct coefficients *c = coefficients_of(angle);
    struct reduced_angle reduced = angle_reduce(angle, n_quarters, false);
    struct real r = reduced.rest.high, z = mul(r, r), cube = mul(z, r);
    struct real sin = mad(cube, evaluate(&c->sin, z), r);
    struct real cos = mad(mad(evaluate(&c->cos, z), z, lit(-0.5)), z, lit(1));
    struct real result = choose(has_sign(quarters_bit(reduced.quarters, 0)), cos, sin);
    return times_sign(result, quarters_bit(reduced.quarters, 1));
}

struct real maths_sin(struct real x)
{
    return times_sign(sine(absolute(x), 0), x);
}

struct real maths_cos(struct real x)
{
    return sine(absolute(x), 1);
}

/* sin / cos, or after an odd number of quarter turns -cos / sin. */
struct real maths_tan(struct real x)
{
    const struct coefficients *c = coefficients_of(x);
    struct reduced_angle reduced = angle_reduce(absolute(x), 0, true);
    struct pair r = reduced.rest;
    struct pair square = exact_product(r.high, r.high);
    struct real z = square.high, cube = mul(z, r.high), fourth = mul(z, z);

    struct pair cos = ordered_sum(lit(1), mul(z, lit(-0.5)));
    struct real cos_low = mad(negated(r.high), r.low, mad(square.low, lit(-0.5), cos.low));
    struct real sin_low = mul(r.low, cos.high);
    cos = ordered_sum(cos.high, mad(fourth, evaluate(&c->cos, z), cos_low));
    struct pair sin = ordered_sum(r.high, mad(cube, evaluate(&c->sin, z), sin_low));

    struct real odd = quarters_bit(reduced.quarters, 0);
    struct pair above = pair_choose(has_sign(odd), cos, sin);
    struct real result = pair_rounded(pair_quotient(above, pair_choose(has_sign(odd), sin, cos)));
    return times_sign(times_sign(result, odd), x);
}

/* n_quarters * pi / 2 + u + u * z * P(z). The first part of pi / 2 is a little short, so that the
 * sum of the two large terms does not round more coarsely than the result. */
static struct real arc(struct real n_quarters, struct real u, struct real z,
                       const struct polynomial *p)
{
    const double *half_pi = coefficients_of(u)->short_half_pi;
    struct real head = mad(n_quarters, lit(half_pi[0]), u), low = mul(n_quarters, lit(half_pi[1]));
    struct real cube = mul(u, z);
    return add(head, mad(cube, evaluate(p, z), low));
}

/* Above 1/2, asin(x) = pi / 2 - 2 asin(sqrt(z)) with z = (1 - x) / 2. Below, z = x^2. */
static struct real arcsine_square(struct real size)
{
    struct real square = mul(size, size);
    return at_most(square, mad(size, lit(-0.5), lit(0.5)));
}

struct real maths_asin(struct real x)
{
    struct real size = absolute(x), z = arcsine_square(size);
    struct condition is_large = is(size, REL_GT, lit(0.5));
    struct real u = choose(is_large, mul(square_root(z), lit(-2)), size);
    struct real n_quarters = choose(is_large, like(x, lit(1)), lit(0));
    return times_sign(arc(n_quarters, u, z, &coefficients_of(x)->asin), x);
}

struct real maths_acos(struct real x)
{
    struct real size = absolute(x), z = arcsine_square(size);
    struct condition is_large = is(size, REL_GT, lit(0.5));
    struct real chord = times_sign(mul(square_root(z), lit(2)), x);
    struct real u = choose(is_large, chord, negated(x));
    struct real n_quarters = choose(is_large, sub(lit(1), times_sign(lit(1), x)), lit(1));
    return arc(n_quarters, u, z, &coefficients_of(x)->asin);
}

/* From 1 on, atan(x) = pi / 2 - atan(1 / x). */
struct real maths_atan(struct real x)
{
    struct real size = absolute(x);
    struct condition is_large = is(size, REL_GT | REL_EQ, lit(1));
    struct real u = choose(is_large, quotient(lit(-1), at_least(size, lit(1))), size);
    struct real n_quarters = choose(is_large, like(x, lit(1)), lit(0));
    return times_sign(arc(n_quarters, u, mul(u, u), &coefficients_of(x)->atan), x);
}

/* The angle is measured from the nearest axis. */
struct real maths_atan2(struct real y, struct real x)
{
    struct real across = absolute(x), up = absolute(y);
    struct condition is_steep = is(up, REL_GT, across);
    struct real smaller = choose(is_steep, negated(across), up);
    struct real u = quotient(smaller, choose(is_steep, up, across));
    struct real from_upright = choose(is_steep, lit(0), like(x, lit(1))); /* in quarter turns */

    /* Two zeros and two infinities have no quotient. */
    struct condition is_equal = is(up, REL_EQ, across);
    from_upright = choose(both(is_equal, is(up, REL_GT, lit(0))), lit(0.5), from_upright);
    u = times_sign(choose(is_equal, lit(0), u), x);
    struct real n_quarters = sub(lit(1), times_sign(from_upright, x));
    return times_sign(arc(n_quarters, u, mul(u, u), &coefficients_of(x)->atan), y);
}
