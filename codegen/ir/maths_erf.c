#include "codegen/ir/maths_erf.h"

#include "codegen/ir/maths_exp.h"

/* Without FMA the polynomial errs more, and leaves no room for rounding the powers. */
static struct real one_minus_fourth_power(struct real x)
{
    if (has_fma(x)) {
        struct real square = mul(x, x);
        return mad(negated(square), square, lit(1));
    }
    struct pair square = exact_product(x, x), power = pair_product(square, square);
    struct pair difference = ordered_sum(lit(1), negated(power.high));
    return add(difference.high, sub(difference.low, power.low));
}

/* Above 1 only the absolute error of erfc counts, so it needs no exponential. Its fourth root is
 * smoother, and takes fewer terms. */
struct real maths_erf(struct real x)
{
    const struct coefficients *c = coefficients_of(x);
    struct real size = at_most(absolute(x), lit(c->erf_end));
    struct real small = mad(evaluate(&c->small_erf, mul(size, size)), size, size);
    struct real root = evaluate(&c->large_erf, sub(size, lit(2)));
    struct real large = one_minus_fourth_power(root);
    return times_sign(choose(is(size, REL_LT, lit(1)), small, large), x);
}

/* e^(-x^2) * (1 + p) / (1 + 2x), where p stays between 0 and 0.3. */
struct real maths_erfc(struct real x)
{
    const struct coefficients *c = coefficients_of(x);
    struct real size = at_most(absolute(x), lit(c->erfc_end));

    /* One division gives both reciprocals, roughly. Each quotient is then corrected. */
    struct real shifted = add(size, lit(c->erfc_pole)), divisor = mad(size, lit(2), lit(1));
    struct real inverse = quotient(lit(1), mul(shifted, divisor));
    struct real by_shifted = mul(inverse, divisor), by_divisor = mul(inverse, shifted);
    struct real t = mul(size, by_shifted);
    t = mad(residue(mad(t, lit(-c->erfc_pole), size), t, size), by_shifted, t);
    struct real p = mul(t, evaluate(&c->erfc, mad(t, lit(2), lit(-1))));

    /* The dividend is 1 + head + rest. */
    struct exponential e = exp_in_parts(exact_product(negated(size), size));
    struct real rest = add(mad(add(e.head, e.tail), p, e.tail), p);
    struct pair dividend = exp_significand((struct exponential){ e.n, e.head, rest });
    struct real q = mul(pair_rounded(dividend), by_divisor);
    struct pair left = ordered_sum(dividend.high, negated(q));
    left.high = residue(left.high, q, add(size, size));
    q = mad(add(pair_rounded(left), dividend.low), by_divisor, q);

    struct real result = exp_scale(q, e.n);
    struct real mirrored = sub(lit(2), result);
    return choose(is(x, REL_LT, lit(0)), mirrored, result);
}
