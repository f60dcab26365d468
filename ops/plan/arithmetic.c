#include "ops/plan/arithmetic.h"

/* Dtypes */

static enum kind kind_of(const struct term *term)
{
    return term->kind == TERM_SCALAR ? term->scalar->kind : dtypes[term->dtype].kind;
}

/* Floats go first: float16 holds both int8 and uint8, but not the int16 that those two make. */
static enum dtype promote_tensors(enum rules rules, const struct term *terms, int n_terms,
                                  bool of_rank_0)
{
    enum dtype dtype = DTYPE_BOOL;
    for (enum kind kind = KIND_FLOAT; kind > KIND_BOOL; kind--)
        for (const struct term *term = terms; term < terms + n_terms; term++)
            if (term->kind != TERM_SCALAR && term->is_rank_0 == of_rank_0 && kind_of(term) == kind)
                dtype = promote_dtypes(rules, dtype, term->dtype);
    return dtype;
}

enum dtype arithmetic_dtype(const struct builder *b, const struct term *terms, int n_terms)
{
    enum rules rules = b->request->rules;
    enum dtype dtype = promote_rank_0(rules, promote_tensors(rules, terms, n_terms, false),
                                      promote_tensors(rules, terms, n_terms, true));
    for (const struct term *term = terms; term < terms + n_terms; term++)
        if (term->kind == TERM_SCALAR)
            dtype = promote_kind(rules, dtype, term->scalar->kind);
    return dtype;
}

/* NumPy takes the least float that holds each tensor. */
enum dtype arithmetic_float_dtype(const struct builder *b, const struct term *terms, int n_terms)
{
    enum dtype dtype = arithmetic_dtype(b, terms, n_terms);
    if (dtype_is_float(dtype) || follows_torch(b))
        return promote_kind(b->request->rules, dtype, KIND_FLOAT);
    enum dtype least = DTYPE_FLOAT16;
    for (const struct term *term = terms; term < terms + n_terms; term++)
        least = promote_dtypes(RULES_NUMPY, least, term->kind == TERM_SCALAR ? dtype : term->dtype);
    return least;
}

/* DTYPE_BOOL where the function is logic, or leaves a bool as it is. */
static enum dtype dtype_for_bools(const struct builder *b, enum function function)
{
    switch (function) {
    case FN_FLOOR_DIVIDE:
    case FN_REMAINDER:
    case FN_POW:
    case FN_LEFT_SHIFT:
    case FN_RIGHT_SHIFT:
        return DTYPE_INT8;
    case FN_ROUND:
        return follows_torch(b) ? DTYPE_BOOL : DTYPE_FLOAT16;
    default:
        return DTYPE_BOOL;
    }
}

static bool only_rounds(enum function function)
{
    return function == FN_FLOOR || function == FN_CEIL || function == FN_TRUNC ||
           function == FN_ROUND;
}

static enum dtype dtype_for(const struct builder *b, enum function function,
                            const struct term *args, int n_args)
{
    enum dtype dtype = arithmetic_dtype(b, args, n_args);
    if (function == FN_DIVIDE)
        return promote_kind(b->request->rules, dtype, KIND_FLOAT);
    if (!functions[function].takes_integers && function != FN_POW && !only_rounds(function))
        return arithmetic_float_dtype(b, args, n_args);
    return dtype == DTYPE_BOOL ? dtype_for_bools(b, function) : dtype;
}

static bool check_bools(const struct builder *b, enum function function, const struct term *args,
                        enum dtype dtype, struct error *err)
{
    if (function == FN_NEGATIVE && dtype == DTYPE_BOOL)
        return fail(err, ERR_DTYPE, "a bool cannot be negated; ~ inverts it");
    if (function != FN_SUBTRACT)
        return true;
    if (dtype == DTYPE_BOOL)
        return fail(err, ERR_DTYPE, "bools cannot be subtracted; ^ tells where they differ");
    return !follows_torch(b) ||
           (kind_of(&args[0]) != KIND_BOOL && kind_of(&args[1]) != KIND_BOOL) ||
           fail(err, ERR_DTYPE, "the torch rules have no subtraction with a bool; cast it first");
}

/* Nodes */

bool arithmetic_load(struct builder *b, struct term *term, enum dtype dtype, int *node,
                     struct error *err)
{
    if (term->kind != TERM_SCALAR) {
        if (!builder_load(b, term, err))
            return false;
        *node = builder_number(b, term, dtype);
        return true;
    }
    struct promotion scalar = promote_scalar(b->request->rules, dtype, term->scalar);
    uint64_t bits = promotion_bits(&scalar);
    if (!dtype_is_float(dtype) && !follows_torch(b) &&
        !assign_scalar(RULES_NUMPY, dtype, term->scalar, &bits, err))
        return false;
    *node = builder_scalar(b, dtype, bits);
    return true;
}

int arithmetic_constant(struct builder *b, enum dtype dtype, int value)
{
    return builder_scalar(b, dtype,
                          dtype_is_float(dtype) ? float_encode(dtype, value) : (uint64_t)value);
}

/* Of a function whose arguments and result are all bool. */
static bool apply_to_bools(struct builder *b, enum function function, struct term *args, int *mask,
                           struct error *err)
{
    static const enum node_op logic[N_FUNCTIONS] = {
        [FN_AND] = NODE_AND, [FN_MULTIPLY] = NODE_AND, [FN_MINIMUM] = NODE_AND, [FN_OR] = NODE_OR,
        [FN_ADD] = NODE_OR,  [FN_MAXIMUM] = NODE_OR,   [FN_XOR] = NODE_XOR,
    };
    bool is_binary = functions[function].n_args == 2;
    if (!builder_load(b, &args[0], err) || (is_binary && !builder_load(b, &args[1], err)))
        return false;
    int first = builder_mask(b, &args[0]);
    *mask = is_binary ? builder_binary(b, logic[function], first, builder_mask(b, &args[1]))
                      : builder_not_if(b, function == FN_INVERT, first);
    return true;
}

/* Refuses an integer from `low` to `high`: a scalar now, and a tensor's when the plan runs. */
static bool refuse_range(struct builder *b, const struct term *term, int node, wide_int low,
                         wide_int high, const char *message, struct error *err)
{
    if (term->kind != TERM_SCALAR) {
        b->refusal = (struct refusal){ message, builder_in_partial_range(b, node, low, high) };
        return true;
    }
    wide_int value = integer_wrap(b->plan->nodes[node].dtype, term->scalar->integer);
    return value < low || value > high || fail(err, ERR_ARGUMENT, "%s", message);
}

/* PyTorch refuses only a scalar that is negative, and then also one that the dtype cannot hold. */
static bool check_exponent(struct builder *b, const struct term *exponent, int node,
                           enum dtype dtype, struct error *err)
{
    static const char message[] = "an integer cannot be raised to a negative integer power";
    uint64_t bits;
    if (exponent->kind == TERM_SCALAR)
        return exponent->scalar->integer < 0
                   ? fail(err, ERR_ARGUMENT, "%s", message)
                   : assign_scalar(b->request->rules, dtype, exponent->scalar, &bits, err);
    return follows_torch(b) || !dtypes[exponent->dtype].is_signed ||
           refuse_range(b, exponent, node, integer_min(dtype), -1, message, err);
}

static bool apply_to_integers(struct builder *b, enum function function, const struct term *args,
                              const int *nodes, enum dtype dtype, int *node, struct error *err)
{
    bool divides = function == FN_FLOOR_DIVIDE || function == FN_REMAINDER;
    if (divides && follows_torch(b) &&
        !refuse_range(b, &args[1], nodes[1], 0, 0, "integer division by zero", err))
        return false;
    if (function == FN_POW && !check_exponent(b, &args[1], nodes[1], dtype, err))
        return false;
    *node = only_rounds(function)
                ? nodes[0]
                : builder_function(b, function == FN_POW ? FN_INTEGER_POW : function, nodes[0],
                                   nodes[1]);
    return true;
}

static int apply_to_floats(struct builder *b, enum function function, const int *nodes,
                           enum dtype dtype)
{
    /* Of two zeros, NumPy's float16 loops take the first, and all its others the second. */
    bool is_extreme = function == FN_MINIMUM || function == FN_MAXIMUM;
    if (is_extreme && dtype == DTYPE_FLOAT16 && !follows_torch(b))
        return builder_function(b, function, nodes[1], nodes[0]);
    int node = builder_function(b, function, nodes[0], nodes[1]);
    if (function != FN_REMAINDER || !follows_torch(b))
        return node;
    /* PyTorch leaves a remainder of zero with the dividend's sign. */
    struct term remainder;
    term_set_node(&remainder, node, dtype, false);
    int is_not_zero = builder_mask(b, &remainder);
    return builder_choose(b, is_not_zero, node, builder_function(b, FN_COPYSIGN, node, nodes[0]));
}

/* PyTorch multiplies and divides halves in float32, and does not first round a scalar or a tensor
 * of rank 0 on the right. Python turns a product round to put a scalar there. Returns which
 * argument goes to float32 unrounded, or -1. */
static int unrounded_argument(const struct builder *b, enum function function,
                              const struct term *args, enum dtype dtype)
{
    if (!follows_torch(b) || !dtype_is_half(dtype) ||
        (function != FN_MULTIPLY && function != FN_DIVIDE && function != FN_FLOOR_DIVIDE))
        return -1;
    if (function == FN_MULTIPLY && args[0].kind == TERM_SCALAR)
        return 0;
    return args[1].is_rank_0 ? 1 : -1;
}

static bool apply_to_numbers(struct builder *b, enum function function, struct term *args,
                             enum dtype dtype, int *node, struct error *err)
{
    int nodes[2] = { 0 }, unrounded = unrounded_argument(b, function, args, dtype);
    for (int i = 0; i < functions[function].n_args; i++)
        if (!arithmetic_load(b, &args[i], i == unrounded ? DTYPE_FLOAT32 : dtype, &nodes[i], err))
            return false;
    if (!dtype_is_float(dtype))
        return apply_to_integers(b, function, args, nodes, dtype, node, err);
    if (unrounded < 0) {
        *node = apply_to_floats(b, function, nodes, dtype);
        return true;
    }
    nodes[!unrounded] = builder_unary(b, NODE_CAST, DTYPE_FLOAT32, nodes[!unrounded]);
    *node = builder_unary(b, NODE_CAST, dtype, builder_function(b, function, nodes[0], nodes[1]));
    return true;
}

bool arithmetic_apply(struct builder *b, enum function function, const struct term *x,
                      const struct term *y, struct term *result, struct error *err)
{
    struct term args[] = { *x, y ? *y : *x };
    enum dtype dtype = dtype_for(b, function, args, functions[function].n_args);
    builder_note_dtypes(b, dtype, y ? dtype : DTYPE_NONE, DTYPE_NONE, dtype);
    term_set_node(result, 0, dtype, args[0].is_rank_0 && args[1].is_rank_0);
    return check_bools(b, function, args, dtype, err) &&
           (dtype == DTYPE_BOOL ? apply_to_bools(b, function, args, &result->index, err)
                                : apply_to_numbers(b, function, args, dtype, &result->index, err));
}

bool arithmetic_reciprocal(struct builder *b, const struct term *x, struct term *result,
                           struct error *err)
{
    struct scalar one = scalar_integer(1);
    struct term dividend = term_of_scalar(&one);
    return arithmetic_apply(b, FN_DIVIDE, &dividend, x, result, err);
}
