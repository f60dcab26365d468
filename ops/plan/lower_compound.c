/* The functions of numbers that have no node of their own, and are made of several. */
#include "ops/plan/arithmetic.h"
#include "ops/plan/lowerings.h"

#include <math.h>

/* Each of the functions of one argument takes it loaded. */

static bool refuse_bool(const struct term *x, const char *function, struct error *err)
{
    return x->dtype != DTYPE_BOOL || fail(err, ERR_DTYPE, "%s takes numbers, not bool", function);
}

/* NumPy keeps a NaN, and makes a zero positive unless it is ml_dtypes'. PyTorch gives 0 for both.
 */
static int sign_of_float(struct builder *b, const struct term *x)
{
    enum dtype bits = dtype_integer(dtype_size(x->dtype), true);
    int has_sign = builder_in_partial_range(b, builder_unary(b, NODE_MAGNITUDE, bits, x->index), 1,
                                            float_infinity(x->dtype));
    int unit = builder_function(b, FN_COPYSIGN, arithmetic_constant(b, x->dtype, 1), x->index);
    int other = follows_torch(b)             ? arithmetic_constant(b, x->dtype, 0)
                : x->dtype == DTYPE_BFLOAT16 ? x->index
                                             : builder_function(b, FN_ABS, x->index, 0);
    return builder_choose(b, has_sign, unit, other);
}

static int sign(struct builder *b, const struct term *x)
{
    if (x->dtype == DTYPE_BOOL)
        return builder_mask(b, x);
    if (dtype_is_float(x->dtype))
        return sign_of_float(b, x);
    int node = builder_function(b, FN_MINIMUM, x->index, arithmetic_constant(b, x->dtype, 1));
    if (!dtypes[x->dtype].is_signed)
        return node;
    return builder_function(b, FN_MAXIMUM, node, arithmetic_constant(b, x->dtype, -1));
}

static int sign_bit(struct builder *b, const struct term *x)
{
    if (!dtypes[x->dtype].is_signed)
        return test_always(b, x, false);
    enum dtype bits = dtype_integer(dtype_size(x->dtype), true);
    int node = bits == x->dtype ? x->index : builder_unary(b, NODE_BITCAST, bits, x->index);
    return builder_in_partial_range(b, node, integer_min(bits), -1);
}

/* NumPy has no loop for bools in these functions, and takes that for int8. */
static void count_bool(struct builder *b, struct term *x, enum dtype dtype)
{
    if (x->dtype == DTYPE_BOOL)
        term_set_node(x, builder_number(b, x, dtype), dtype, x->is_rank_0);
}

/* NumPy's reciprocal of an integer is an integer, so it is 0 but for 1 and -1. */
static bool reciprocal(struct builder *b, struct term *x, struct term *result, struct error *err)
{
    if (follows_torch(b) || dtype_is_float(x->dtype))
        return arithmetic_reciprocal(b, x, result, err);
    count_bool(b, x, DTYPE_INT8);
    int is_small = builder_in_partial_range(b, x->index, dtypes[x->dtype].is_signed ? -1 : 0, 1);
    int zero = arithmetic_constant(b, x->dtype, 0);
    term_set_node(result, builder_choose(b, is_small, x->index, zero), x->dtype, x->is_rank_0);
    return true;
}

static bool compute(struct builder *b, const struct primitive *primitive, struct term *x,
                    struct term *result, struct error *err)
{
    *result = *x;
    switch ((enum compound)primitive->variant) {
    case COMPOUND_POSITIVE:
        return !follows_torch(b) || refuse_bool(x, primitive->function, err);
    case COMPOUND_CONJ:
        if (!follows_torch(b))
            count_bool(b, result, DTYPE_INT8);
        break;
    case COMPOUND_REAL:
        break;
    case COMPOUND_SIGN:
        result->index = sign(b, x);
        return follows_torch(b) || refuse_bool(x, primitive->function, err);
    case COMPOUND_SIGNBIT:
        term_set_node(result, sign_bit(b, x), DTYPE_BOOL, x->is_rank_0);
        break;
    case COMPOUND_SQUARE:
        count_bool(b, x, follows_torch(b) ? DTYPE_INT64 : DTYPE_INT8);
        return arithmetic_apply(b, FN_MULTIPLY, x, x, result, err);
    case COMPOUND_RECIPROCAL:
        return reciprocal(b, x, result, err);
    }
    return true;
}

bool lower_compound(struct builder *b, const struct primitive *primitive, struct term *args,
                    struct term *result, struct error *err)
{
    if (!builder_load(b, &args[0], err))
        return false;
    enum dtype dtype = args[0].dtype;
    if (!compute(b, primitive, &args[0], result, err))
        return false;
    builder_note_dtypes(b, dtype, DTYPE_NONE, DTYPE_NONE, result->dtype);
    return true;
}

/* clip */

/* NumPy lets an integer bound lie beyond the dtype's end on its own side. PyTorch refuses any
 * scalar that does not fit. */
static bool load_bound(struct builder *b, struct term *bound, enum function function,
                       enum dtype dtype, struct error *err)
{
    struct scalar scalar;
    struct term term = *bound;
    if (bound->kind == TERM_SCALAR) {
        uint64_t bits;
        scalar = *bound->scalar;
        term.scalar = &scalar;
        if (follows_torch(b) && !assign_scalar(RULES_TORCH, dtype, &scalar, &bits, err))
            return false;
        if (!follows_torch(b) && dtypes[dtype].kind == KIND_INTEGER) {
            bool is_low = function == FN_MAXIMUM;
            wide_int end = is_low ? integer_min(dtype) : integer_max(dtype);
            if (is_low ? scalar.integer < end : scalar.integer > end)
                scalar.integer = end;
        }
    }
    int node;
    if (!arithmetic_load(b, &term, dtype, &node, err))
        return false;
    term_set_node(bound, node, dtype, bound->is_rank_0);
    return true;
}

bool lower_clip(struct builder *b, const struct primitive *primitive, struct term *args,
                struct term *result, struct error *err)
{
    (void)primitive;
    struct term given[3] = { args[0] };
    enum function limits[3];
    int n_given = 1, node;
    for (int i = 1; i < 3; i++) {
        limits[n_given] = i == 1 ? FN_MAXIMUM : FN_MINIMUM;
        if (args[i].kind != TERM_ABSENT)
            given[n_given++] = args[i];
    }
    enum dtype dtype = arithmetic_dtype(b, given, n_given);
    /* ml_dtypes has no loop for two bounds, so NumPy takes that for float32. */
    if (dtype == DTYPE_BFLOAT16 && n_given == 3 && !follows_torch(b))
        dtype = DTYPE_FLOAT32;
    /* Where a zero meets a bound of zero, the frameworks keep it if the bounds are scalars. */
    bool keeps_ties = (follows_torch(b) || (n_given == 3 && dtype != DTYPE_FLOAT16)) &&
                      given[n_given - 1].kind == TERM_SCALAR &&
                      given[n_given > 1].kind == TERM_SCALAR;

    if (!arithmetic_load(b, &given[0], dtype, &node, err))
        return false;
    term_set_node(result, node, dtype, given[0].is_rank_0);
    for (int i = 1; i < n_given; i++)
        if (!load_bound(b, &given[i], limits[i], dtype, err) ||
            !arithmetic_apply(b, limits[i], keeps_ties ? &given[i] : result,
                              keeps_ties ? result : &given[i], result, err))
            return false;
    builder_note_dtypes(b, dtype, dtype, dtype, dtype);
    return true;
}

/* isclose, in the steps that each framework takes */

enum { CLOSE_A, CLOSE_B, CLOSE_RTOL, CLOSE_ATOL, CLOSE_EQUAL_NAN };

static bool make_float(struct builder *b, struct term *x, struct scalar *spare, struct error *err)
{
    if (x->kind == TERM_SCALAR) {
        *spare = scalar_real(scalar_as_double(x->scalar));
        x->scalar = spare;
        return true;
    }
    enum dtype dtype = promote_kind(b->request->rules, x->dtype, KIND_FLOAT);
    int node;
    if (!arithmetic_load(b, x, dtype, &node, err))
        return false;
    term_set_node(x, node, dtype, x->is_rank_0);
    return true;
}

/* atol + rtol * |y|, which stays a scalar if `y` is one. */
static bool allowed_error(struct builder *b, const struct term *args, const struct term *y,
                          struct scalar *spare, struct term *allowed, struct error *err)
{
    const struct term *rtol = &args[CLOSE_RTOL], *atol = &args[CLOSE_ATOL];
    if (y->kind == TERM_SCALAR) {
        double relative = scalar_as_double(rtol->scalar) * fabs(y->scalar->real);
        *spare = scalar_real(scalar_as_double(atol->scalar) + relative);
        *allowed = term_of_scalar(spare);
        return true;
    }
    return arithmetic_apply(b, FN_ABS, y, NULL, allowed, err) &&
           arithmetic_apply(b, FN_MULTIPLY, allowed, rtol, allowed, err) &&
           arithmetic_apply(b, FN_ADD, allowed, atol, allowed, err);
}

/* Where the error is small, and what the framework wants finite is. */
static bool is_within(struct builder *b, const struct term *args, struct term y, int *mask,
                      struct error *err)
{
    struct scalar spares[2];
    struct term x = args[CLOSE_A], error, allowed;
    int is_finite, is_small;
    if ((follows_torch(b) && !make_float(b, &x, &spares[0], err)) ||
        !arithmetic_apply(b, FN_SUBTRACT, &x, &y, &error, err) ||
        !arithmetic_apply(b, FN_ABS, &error, NULL, &error, err) ||
        !allowed_error(b, args, &y, &spares[1], &allowed, err) ||
        !compare_terms(b, &error, REL_LT | REL_EQ, &allowed, &is_small, err) ||
        !test_class(b, follows_torch(b) ? &error : &y, CLASS_FINITE, &is_finite, err))
        return false;
    *mask = builder_binary(b, NODE_AND, is_small, is_finite);
    return true;
}

static bool take_tolerance(const struct builder *b, struct term *option, const char *name,
                           const struct scalar *usual, struct error *err)
{
    if (option->kind == TERM_ABSENT)
        *option = term_of_scalar(usual);
    if (option->kind != TERM_SCALAR)
        return fail(err, ERR_ARGUMENT, "%s must be a number", name);
    return !follows_torch(b) || scalar_as_double(option->scalar) >= 0 ||
           fail(err, ERR_ARGUMENT, "under the torch rules %s must be 0 or more, not %s", name,
                scalar_text(*option->scalar).chars);
}

bool lower_isclose(struct builder *b, const struct primitive *primitive, struct term *args,
                   struct term *result, struct error *err)
{
    (void)primitive;
    struct scalar rtol = scalar_real(1e-5), atol = scalar_real(1e-8), spare;
    struct term x = args[CLOSE_A], y = args[CLOSE_B];
    enum dtype dtype = arithmetic_dtype(b, args, 2);
    int is_near, is_equal;
    if (!take_tolerance(b, &args[CLOSE_RTOL], "rtol", &rtol, err) ||
        !take_tolerance(b, &args[CLOSE_ATOL], "atol", &atol, err) ||
        !make_float(b, &y, &spare, err) || !is_within(b, args, y, &is_near, err) ||
        !compare_terms(b, &x, REL_EQ, follows_torch(b) ? &args[CLOSE_B] : &y, &is_equal, err))
        return false;
    int mask = builder_binary(b, NODE_OR, is_near, is_equal);
    if (args[CLOSE_EQUAL_NAN].kind != TERM_ABSENT) {
        int x_is_nan, y_is_nan;
        if (!test_class(b, &x, CLASS_NAN, &x_is_nan, err) ||
            !test_class(b, &y, CLASS_NAN, &y_is_nan, err))
            return false;
        int counts = builder_constant_mask(b, term_is_true(&args[CLOSE_EQUAL_NAN]));
        int are_nan = builder_binary(b, NODE_AND, x_is_nan, y_is_nan);
        mask = builder_binary(b, NODE_OR, mask, builder_binary(b, NODE_AND, are_nan, counts));
    }
    term_set_node(result, mask, DTYPE_BOOL, x.is_rank_0 && y.is_rank_0);
    builder_note_dtypes(b, dtype, dtype, DTYPE_NONE, DTYPE_BOOL);
    return true;
}
