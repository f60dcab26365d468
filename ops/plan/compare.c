/* Converting to a wider dtype never reorders values. So the elements that compare below, equal to
 * and above a scalar are three runs of the tensor's own values, and each comparison is one range
 * test. The kernel takes the range as arguments, and never converts an element. */
#include "ops/plan/compare.h"

#include <math.h>

/* A dtype's values in order, cut by a scalar: below it before `equal`, above it from `above` on. */
struct cut {
    wide_int min;
    wide_int equal;
    wide_int above;
    wide_int max;
};

int relation_mirrored(int relation)
{
    return (relation & (REL_EQ | REL_UNORDERED)) | (relation & REL_LT ? REL_GT : 0) |
           (relation & REL_GT ? REL_LT : 0);
}

enum dtype common_dtype(const struct builder *b, const struct term *x, const struct term *y)
{
    enum rules rules = b->request->rules;
    if (x->is_rank_0 == y->is_rank_0)
        return promote_dtypes(rules, x->dtype, y->dtype);
    return y->is_rank_0 ? promote_rank_0(rules, x->dtype, y->dtype)
                        : promote_rank_0(rules, y->dtype, x->dtype);
}

static wide_int clamp(wide_int value, wide_int min, wide_int max)
{
    return value < min ? min : value > max ? max : value;
}

/* The first integer of the cut that, converted to `other->dtype`, reaches the scalar or passes it.
 */
static COLD wide_int bisect(const struct cut *cut, const struct promotion *other, bool strictly)
{
    wide_int low = cut->min, high = cut->max + 1;
    while (low < high) {
        wide_int middle = low + ((high - low) >> 1);
        double value = integer_to_float(middle, other->dtype);
        if (strictly ? value > other->real : value >= other->real)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static struct cut cut_integers(enum dtype dtype, const struct promotion *other)
{
    struct cut cut = { .min = integer_min(dtype), .max = integer_max(dtype) };
    if (!dtype_is_float(other->dtype)) {
        cut.equal = other->integer;
        cut.above = other->integer + 1;
    } else if (fabs(other->real) < (double)(INT64_C(2) << dtypes[other->dtype].fraction_bits)) {
        /* Every integer near the scalar converts exactly. */
        int64_t whole = (int64_t)other->real;
        cut.equal = whole + ((double)whole < other->real);
        cut.above = whole + ((double)whole <= other->real);
    } else {
        cut.equal = bisect(&cut, other, false);
        cut.above = bisect(&cut, other, true);
    }
    if (dtype == DTYPE_BOOL) { /* bytes 1 to 255 are all the value 1 */
        cut.equal = cut.equal > 1 ? cut.max + 1 : cut.equal;
        cut.above = cut.above > 1 ? cut.max + 1 : cut.above;
    }
    cut.equal = clamp(cut.equal, cut.min, cut.max + 1);
    cut.above = clamp(cut.above, cut.min, cut.max + 1);
    return cut;
}

/* In the order of NODE_ORDINAL, where -0 is -1 and the NaNs lie beyond the infinities. */
static struct cut cut_ordinals(enum dtype dtype, uint64_t bits)
{
    wide_int infinity = float_infinity(dtype);
    wide_int magnitude = bits & ~float_sign_bit(dtype);
    wide_int ordinal = bits & float_sign_bit(dtype) ? ~magnitude : magnitude;
    return (struct cut){ .min = ~infinity,
                         .equal = magnitude ? ordinal : -1,
                         .above = magnitude ? ordinal + 1 : 1,
                         .max = infinity };
}

/* A NULL cut is one by NaN, beside which every element is unordered. */
static int test_range(struct builder *b, int node, int relation, const struct cut *cut)
{
    /* Not-equal is the complement of a range, and that takes in a tensor's NaNs too. */
    bool negate = relation & REL_UNORDERED;
    if (negate)
        relation = ~relation & REL_ALL;

    wide_int low = 1, high = 0;
    if (cut) {
        low = relation & REL_LT ? cut->min : relation & REL_EQ ? cut->equal : cut->above;
        high = relation & REL_GT ? cut->max : relation & REL_EQ ? cut->above - 1 : cut->equal - 1;
    }
    /* A half's range never has all of its ordinals, since the NaNs lie outside. */
    bool is_ordinal = b->plan->nodes[node].op == NODE_ORDINAL;
    return builder_not_if(b, negate,
                          is_ordinal ? builder_in_partial_range(b, node, low, high)
                                     : builder_in_any_range(b, node, low, high));
}

static uint64_t float32_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

int compare_with_scalar(struct builder *b, const struct term *x, int relation,
                        const struct promotion *other)
{
    struct cut cut;
    if (!dtype_is_float(x->dtype)) {
        int node = builder_cast(b, x, x->dtype);
        if (dtype_is_float(other->dtype) && isnan(other->real))
            return test_range(b, node, relation, NULL);
        cut = cut_integers(x->dtype, other);
        return test_range(b, node, relation, &cut);
    }

    /* Only `isin` promotes a float tensor, and a member that it cannot hold equals nothing. */
    double value = other->real;
    if (other->dtype != x->dtype && float_decode(x->dtype, float_encode(x->dtype, value)) != value)
        value = NAN;
    uint64_t bits =
        x->dtype == DTYPE_FLOAT32 ? float32_bits((float)value) : float_encode(x->dtype, value);

    if (dtype_size(x->dtype) > 2) {
        int scalar = builder_scalar(b, x->dtype, bits);
        return builder_add(b, (struct node){ .op = NODE_COMPARE,
                                             .dtype = DTYPE_MASK,
                                             .detail = relation,
                                             .args = { x->index, scalar } });
    }
    cut = cut_ordinals(x->dtype, bits);
    int ordinal = builder_unary(b, NODE_ORDINAL, DTYPE_INT16, x->index);
    return test_range(b, ordinal, relation, isnan(value) ? NULL : &cut);
}
