/* Operators, the functions that a node computes, and casts. */
#include "ops/plan/arithmetic.h"
#include "ops/plan/lowerings.h"
#include "ops/plan/scalars.h"

static bool is_logic(enum function function)
{
    return function == FN_AND || function == FN_OR || function == FN_XOR || function == FN_INVERT;
}

/* A float beside `&` most often comes of a comparison that lacks its parentheses. */
static bool check_has_bits(const struct builder *b, const struct primitive *primitive,
                           const struct term *args, int n_args, struct error *err)
{
    enum function function = primitive->variant;
    enum dtype dtype = arithmetic_dtype(b, args, n_args);
    if (!dtype_is_float(dtype))
        return true;
    if (n_args == 2 && args[0].kind != TERM_SCALAR && args[1].kind != TERM_SCALAR &&
        mixes_signs_at_64_bits(args[0].dtype, args[1].dtype))
        return fail(err, ERR_DTYPE, "%s cannot take %s with %s, since no integer dtype holds both",
                    primitive->symbol, dtypes[args[0].dtype].name, dtypes[args[1].dtype].name);
    return fail(
        err, ERR_DTYPE, "%s takes bool or integers, not %s%s", primitive->symbol,
        dtypes[dtype].name,
        function == FN_INVERT ? "; logical_not() takes any dtype"
        : is_logic(function)
            ? "; it binds tighter than a comparison, so put those in parentheses, or write != 0"
            : "");
}

/* Logic on bools is left to nodes, since Python's ~ would make an integer of one. */
static bool stays_scalar(const struct primitive *primitive, const struct term *x,
                         const struct term *y)
{
    return primitive->symbol && x->kind == TERM_SCALAR && y->kind == TERM_SCALAR &&
           !(is_logic(primitive->variant) && x->scalar->kind == KIND_BOOL &&
             y->scalar->kind == KIND_BOOL);
}

/* By squaring. */
static int multiply_out(struct builder *b, int node, int exponent)
{
    if (exponent == 1)
        return node;
    int root = multiply_out(b, node, exponent / 2);
    int square = builder_function(b, FN_MULTIPLY, root, root);
    return exponent % 2 ? builder_function(b, FN_MULTIPLY, square, node) : square;
}

/* Whether a power has a cheaper form. Past these whole exponents, the roundings of a float's
 * products could add up to more than 2 ULP. At -0 and -inf a root differs from C's pow(), and is
 * what the frameworks give: both for 0.5, and PyTorch for -0.5. */
static bool has_shortcut(const struct builder *b, enum dtype dtype, double exponent)
{
    if (exponent == 0.5 || exponent == -0.5)
        return exponent > 0 || follows_torch(b);
    bool is_float = dtype_is_float(dtype);
    return dtype != DTYPE_BOOL && exponent >= (is_float ? -2 : 1) &&
           exponent <= (is_float ? 4 : 64) && exponent != 0 && exponent == (int)exponent;
}

static bool take_shortcut(struct builder *b, struct term *x, enum dtype dtype, double exponent,
                          struct term *result, struct error *err)
{
    int node;
    if (!arithmetic_load(b, x, dtype, &node, err))
        return false;
    /* A half is rounded once, at the end. */
    enum dtype wide = dtype_is_half(dtype) ? DTYPE_FLOAT32 : dtype;
    if (wide != dtype)
        node = builder_unary(b, NODE_CAST, wide, node);
    if (exponent == 0.5 || exponent == -0.5) {
        node = builder_function(b, exponent > 0 ? FN_SQRT : FN_RSQRT, node, 0);
    } else {
        if (exponent < 0) /* first, or a square could overflow where the power does not */
            node = builder_function(b, FN_DIVIDE, arithmetic_constant(b, wide, 1), node);
        node = multiply_out(b, node, (int)(exponent < 0 ? -exponent : exponent));
    }
    term_set_node(result, wide != dtype ? builder_unary(b, NODE_CAST, dtype, node) : node, dtype,
                  x->is_rank_0);
    builder_note_dtypes(b, dtype, dtype, DTYPE_NONE, dtype);
    return true;
}

bool lower_arithmetic(struct builder *b, const struct primitive *primitive, struct term *args,
                      struct term *result, struct error *err)
{
    enum function function = primitive->variant;
    int n_args = functions[function].n_args;
    struct term *x = &args[0], *y = &args[n_args - 1];
    if (!functions[function].takes_floats && !check_has_bits(b, primitive, args, n_args, err))
        return false;
    if (stays_scalar(primitive, x, y)) {
        *result = term_of_scalar(b->spare);
        result->is_literal = x->is_literal && y->is_literal;
        return scalars_compute(function, x->scalar, y->scalar, b->spare, err);
    }
    if (function == FN_POW && y->kind == TERM_SCALAR && y->is_literal) {
        enum dtype dtype = arithmetic_dtype(b, args, n_args);
        if (has_shortcut(b, dtype, scalar_as_double(y->scalar)))
            return take_shortcut(b, x, dtype, scalar_as_double(y->scalar), result, err);
    }
    /* PyTorch's tensors answer `scalar / y` with their reciprocal times the scalar. */
    if (function == FN_DIVIDE && x->kind == TERM_SCALAR && follows_torch(b))
        return arithmetic_reciprocal(b, y, result, err) &&
               arithmetic_apply(b, FN_MULTIPLY, result, x, result, err);
    return arithmetic_apply(b, function, x, n_args == 2 ? y : NULL, result, err);
}

static bool cast_scalar(struct builder *b, const struct scalar *scalar, enum dtype dtype, int *node,
                        struct error *err)
{
    uint64_t bits = 0;
    if (dtype_is_float(dtype))
        bits = assign_float(b->request->rules, dtype, scalar);
    else if (!assign_scalar(b->request->rules, dtype, scalar, &bits, err))
        return false;
    *node = builder_scalar(b, dtype, bits);
    return true;
}

/* NumPy rounds to a half once, and PyTorch by way of float32. An integer that float32 would round
 * is too large for float16 either way. */
static int cast_tensor(struct builder *b, const struct term *x, enum dtype dtype)
{
    if (dtype == DTYPE_BOOL)
        return builder_mask(b, x);
    bool float32_rounds =
        x->dtype == DTYPE_FLOAT64 ||
        (dtype == DTYPE_BFLOAT16 && !dtype_is_float(x->dtype) && dtype_size(x->dtype) >= 4);
    if (follows_torch(b) || !dtype_is_half(dtype) || !float32_rounds)
        return builder_cast(b, x, dtype);
    return builder_add(
        b, (struct node){ .op = NODE_CAST, .dtype = dtype, .detail = 1, .args = { x->index } });
}

bool lower_cast(struct builder *b, const struct primitive *primitive, struct term *args,
                struct term *result, struct error *err)
{
    enum dtype dtype = primitive->variant;
    struct term *x = &args[0];
    builder_note_dtypes(b, x->kind == TERM_SCALAR ? dtype : x->dtype, DTYPE_NONE, DTYPE_NONE,
                        dtype);
    term_set_node(result, 0, dtype, x->is_rank_0);
    if (x->kind == TERM_SCALAR)
        return cast_scalar(b, x->scalar, dtype, &result->index, err);
    if (!builder_load(b, x, err))
        return false;
    result->index = cast_tensor(b, x, dtype);
    return true;
}
