#include "codegen/ir/maths_power.h"

#include "codegen/ir/maths_exp.h"
#include "codegen/ir/maths_log.h"

#include <math.h>

/* For a size, which is not negative. Infinity counts as whole. */
static struct condition is_whole(struct real size)
{
    struct real all_whole = two_to(format_of(size)->fraction_bits);
    size = at_most(size, all_whole);
    return is(sub(add(size, all_whole), all_whole), REL_EQ, size);
}

/* e^(y ln|x|), and then the cases that C lists. */
struct real maths_pow(struct real x, struct real y)
{
    struct real base = absolute(x), y_size = absolute(y);

    /* Every larger y has the same answer, and this one times a logarithm of 0 is not NaN. */
    struct real y_bounded = times_sign(at_most(y_size, two_to(80)), y);
    struct exponential e = exp_in_parts(exp_bounded(pair_times(precise_log(base), y_bounded)));
    struct real result = exp_scale(pair_rounded(exp_significand(e)), e.n);

    struct condition y_is_whole = is_whole(y_size);
    struct condition y_is_odd = both(y_is_whole, opposite(is_whole(mul(y_size, lit(0.5)))));
    result = choose(y_is_odd, times_sign(result, x), result);

    struct condition is_negative = is(x, REL_LT, lit(0));
    is_negative = both(is_negative, is(x, REL_GT, lit(-INFINITY)));
    result = choose(both(is_negative, opposite(y_is_whole)), lit(NAN), result);

    struct condition base_is_one = is(x, REL_EQ, lit(1));
    return choose(either(base_is_one, is(y, REL_EQ, lit(0))), lit(1), result);
}

/* The processors' estimates of this differ in their bits. */
struct real maths_rsqrt(struct real x)
{
    return quotient(lit(1), square_root(x));
}

struct real maths_hypot(struct real x, struct real y)
{
    x = absolute(x);
    y = absolute(y);
    struct real larger = at_least(x, y), smaller = at_most(y, x);

    /* Keeps the larger square far from both ends of the range. */
    int far = is_float32(x) ? 48 : 400, step = is_float32(x) ? 100 : 700;
    struct real scale = choose(is(larger, REL_GT, two_to(far)), two_to(-step), like(x, lit(1)));
    scale = choose(is(larger, REL_LT, two_to(-far)), two_to(step), scale);
    larger = mul(larger, scale);
    smaller = mul(smaller, scale);
    struct real root = square_root(mad(larger, larger, mul(smaller, smaller)));
    struct real inverse_scale = on_bits(LLVMSub, with_bits(LLVMShl, like(x, lit(1)), 1), scale);
    struct real result = mul(root, inverse_scale);

    /* Even beside a NaN. */
    result = choose(is(x, REL_EQ, lit(INFINITY)), x, result);
    return choose(is(y, REL_EQ, lit(INFINITY)), y, result);
}
