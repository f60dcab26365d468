/* Logic on masks, and the classes of floats. */
#include "ops/plan/compare.h"
#include "ops/plan/lowerings.h"

/* NumPy and PyTorch would take the symbol for an operation on integers' bits. */
static bool check_is_bool(const struct primitive *primitive, const struct term *x,
                          struct error *err)
{
    if (!primitive->symbol || x->dtype == DTYPE_BOOL)
        return true;
    return fail(
        err, ERR_DTYPE, "%s takes bool, not %s; %s", primitive->symbol, dtypes[x->dtype].name,
        primitive->variant == NODE_NOT
            ? "logical_not() takes any dtype"
            : "it binds tighter than a comparison, so put those in parentheses, or write != 0");
}

/* PyTorch narrows a tensor of rank 0 to the other's dtype first, which can make it 0. */
static int truth_in(struct builder *b, const struct term *x, enum dtype dtype)
{
    if (!x->is_rank_0 || dtype == x->dtype || dtypes[dtype].kind != dtypes[x->dtype].kind)
        return builder_mask(b, x);
    struct term narrowed;
    term_set_node(&narrowed, builder_cast(b, x, dtype), dtype, true);
    return builder_mask(b, &narrowed);
}

bool lower_logic(struct builder *b, const struct primitive *primitive, struct term *args,
                 struct term *result, struct error *err)
{
    struct term *x = &args[0], *y = &args[primitive->variant != NODE_NOT];
    for (struct term *each = x; each <= y; each++) {
        if (each->kind == TERM_SCALAR && !primitive->symbol) /* only its truth matters */
            term_set_node(each, builder_constant_mask(b, scalar_is_true(each->scalar)), DTYPE_BOOL,
                          true);
        if (!builder_load(b, each, err) || !check_is_bool(primitive, each, err))
            return false;
    }
    enum dtype dtype = common_dtype(b, x, y);
    int mask = truth_in(b, x, dtype);
    mask = x == y ? builder_not_if(b, true, mask)
                  : builder_binary(b, primitive->variant, mask, truth_in(b, y, dtype));
    term_set_node(result, mask, DTYPE_BOOL, x->is_rank_0 && y->is_rank_0);
    builder_note_dtypes(b, dtype, dtype, DTYPE_NONE, DTYPE_BOOL);
    return true;
}

/* Without its sign, a float's bits rise through the finite values and infinity to the NaNs. */
static int test_class(struct builder *b, const struct term *x, enum float_class class)
{
    enum dtype bits = dtype_integer(dtype_size(x->dtype), true);
    wide_int infinity = float_infinity(x->dtype);
    const wide_int ranges[][2] = { [CLASS_NAN] = { infinity + 1, integer_max(bits) },
                                   [CLASS_INFINITE] = { infinity, infinity },
                                   [CLASS_FINITE] = { 0, infinity - 1 } };
    return builder_in_partial_range(b, builder_unary(b, NODE_MAGNITUDE, bits, x->index),
                                    ranges[class][0], ranges[class][1]);
}

bool lower_class(struct builder *b, const struct primitive *primitive, struct term *args,
                 struct term *result, struct error *err)
{
    struct term *x = &args[0];
    if (!builder_load(b, x, err))
        return false;
    int mask = dtype_is_float(x->dtype)
                   ? test_class(b, x, primitive->variant)
                   : builder_constant_mask(b, primitive->variant == CLASS_FINITE);
    term_set_node(result, mask, DTYPE_BOOL, x->is_rank_0);
    builder_note_dtypes(b, x->dtype, DTYPE_NONE, DTYPE_NONE, DTYPE_BOOL);
    return true;
}
