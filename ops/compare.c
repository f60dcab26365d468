/* Converting to a wider dtype never reorders values. So the elements that compare below, equal to
 * and above a scalar are three runs of the tensor's own values, and each comparison is one range
 * test. The kernel takes the range as arguments, and never converts an element. */
#include "ops/compare.h"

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

static wide_int clamp(wide_int value, wide_int min, wide_int max)
{
    return value < min ? min : value > max ? max : value;
}

/* The first integer of the cut that, converted to `other.dtype`, reaches the scalar or passes it.
 */
static wide_int bisect(const struct cut *cut, struct promotion other, bool strictly)
{
    wide_int low = cut->min, high = cut->max + 1;
    while (low < high) {
        wide_int middle = low + ((high - low) >> 1);
        double value = integer_to_float(middle, other.dtype);
        if (strictly ? value > other.scalar.real : value >= other.scalar.real)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static struct cut cut_integers(enum dtype dtype, struct promotion other)
{
    struct cut cut = { .min = integer_min(dtype), .max = integer_max(dtype) };
    if (other.scalar.kind != KIND_FLOAT) {
        cut.equal = other.scalar.integer;
        cut.above = other.scalar.integer + 1;
    } else if (fabs(other.scalar.real) <
               (double)(INT64_C(2) << dtypes[other.dtype].fraction_bits)) {
        /* Every integer near the scalar converts exactly. */
        int64_t whole = (int64_t)other.scalar.real;
        cut.equal = whole + ((double)whole < other.scalar.real);
        cut.above = whole + ((double)whole <= other.scalar.real);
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
static int test_range(struct builder *b, int node, enum dtype dtype, int relation,
                      const struct cut *cut)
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
    if (low > high) { /* either may be outside the dtype */
        low = 1;
        high = 0;
    }
    struct key_node between = { .op = NODE_BETWEEN, .dtype = DTYPE_MASK, .args = { node } };
    between.args[1] = builder_scalar(b, dtype, (uint64_t)low);
    between.args[2] = builder_scalar(b, dtype, (uint64_t)high);
    int mask = builder_add(b, between);
    return negate ? builder_unary(b, NODE_NOT, DTYPE_MASK, mask) : mask;
}

int compare_with_scalar(struct builder *b, struct term x, int relation, struct promotion other)
{
    struct cut cut;
    if (!dtype_is_float(x.dtype)) {
        if (other.scalar.kind == KIND_FLOAT && isnan(other.scalar.real))
            return test_range(b, x.index, x.dtype, relation, NULL);
        cut = cut_integers(x.dtype, other);
        return test_range(b, x.index, x.dtype, relation, &cut);
    }

    /* Only `isin` promotes a float tensor, and a member that it cannot hold equals nothing. */
    double value = other.scalar.real;
    if (other.dtype != x.dtype && float_decode(x.dtype, float_encode(x.dtype, value)) != value)
        value = NAN;
    uint64_t bits = float_encode(x.dtype, value);

    if (dtype_size(x.dtype) > 2) {
        int scalar = builder_scalar(b, x.dtype, bits);
        return builder_add(b, (struct key_node){ .op = NODE_COMPARE,
                                                 .dtype = DTYPE_MASK,
                                                 .detail = relation,
                                                 .args = { x.index, scalar } });
    }
    cut = cut_ordinals(x.dtype, bits);
    int ordinal = builder_unary(b, NODE_ORDINAL, DTYPE_INT16, x.index);
    return test_range(b, ordinal, DTYPE_INT16, relation, isnan(value) ? NULL : &cut);
}
