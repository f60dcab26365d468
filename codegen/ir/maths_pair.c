#include "codegen/ir/maths_pair.h"

struct pair exact_sum(struct real a, struct real b)
{
    struct real sum = add(a, b), of_b = sub(sum, a);
    struct real lost_of_a = sub(a, sub(sum, of_b));
    return (struct pair){ sum, add(lost_of_a, sub(b, of_b)) };
}

struct pair ordered_sum(struct real large, struct real small)
{
    struct real sum = add(large, small);
    return (struct pair){ sum, add(sub(large, sum), small) };
}

/* Two parts of at most half the bits each, so that their products are exact. Rounding the bits as
 * an integer takes large numbers too, where the usual multiplication would overflow. */
static struct pair halves(struct real x)
{
    int64_t unit = INT64_C(1) << (format_of(x)->fraction_bits / 2 + 1);
    struct real high = with_bits(LLVMAnd, with_bits(LLVMAdd, x, unit / 2), -unit);
    return (struct pair){ high, sub(x, high) };
}

/* Without FMA this is Dekker's product. */
struct pair exact_product(struct real a, struct real b)
{
    struct real product = mul(a, b), error = negated(product);
    if (has_fma(product))
        return (struct pair){ product, mad(a, b, error) };
    struct pair x = halves(like(product, a)), y = halves(like(product, b));
    error = mad(x.high, y.low, mad(x.high, y.high, error));
    return (struct pair){ product, mad(x.low, y.low, mad(x.low, y.high, error)) };
}

struct real residue(struct real c, struct real a, struct real b)
{
    if (has_fma(a))
        return mad(negated(a), b, c);
    struct pair product = exact_product(a, b);
    return sub(sub(c, product.high), product.low);
}

struct pair pair_normalised(struct pair a)
{
    return ordered_sum(a.high, a.low);
}

struct real pair_rounded(struct pair a)
{
    return add(a.high, a.low);
}

struct pair pair_choose(struct condition condition, struct pair a, struct pair b)
{
    struct real high = choose(condition, a.high, b.high);
    return (struct pair){ high, choose(condition, a.low, b.low) };
}

struct pair pair_plus(struct pair a, struct real b)
{
    struct pair sum = exact_sum(a.high, b);
    return (struct pair){ sum.high, add(sum.low, a.low) };
}

struct pair pair_times(struct pair a, struct real b)
{
    struct pair product = exact_product(a.high, b);
    return (struct pair){ product.high, mad(a.low, b, product.low) };
}

struct pair pair_product(struct pair a, struct pair b)
{
    struct pair product = pair_times(a, b.high);
    return (struct pair){ product.high, mad(a.high, b.low, product.low) };
}

struct pair pair_quotient(struct pair a, struct pair b)
{
    struct real inverse = quotient(lit(1), b.high), high = mul(a.high, inverse);
    struct real left = add(residue(a.high, high, b.high), a.low);
    return (struct pair){ high, mul(mad(negated(high), b.low, left), inverse) };
}

struct pair pair_root(struct pair a)
{
    struct real high = square_root(a.high);
    struct real left = add(residue(a.high, high, high), a.low);
    struct real never_zero = at_least(add(high, high), two_to(1 - format_of(high)->bias));
    return (struct pair){ high, quotient(left, never_zero) };
}
