/* Reductions. Each is some nodes on an element, a fold or a few, and some nodes on their results.
 */
#include "ops/plan/lowerings.h"

#include <float.h>

/* One reduction, once its arguments are loaded. */
struct reducing {
    struct builder *b;
    enum reducer reducer;
    const struct term *x;
    bool has_where;
    int mask; /* of the elements that take part */
};

static int constant(struct builder *b, enum dtype dtype, int64_t value)
{
    return builder_scalar(
        b, dtype, dtype_is_float(dtype) ? float_encode(dtype, (double)value) : (uint64_t)value);
}

static int real(struct builder *b, double value)
{
    return builder_scalar(b, DTYPE_FLOAT64, float_encode(DTYPE_FLOAT64, value));
}

static enum dtype dtype_of(const struct builder *b, int node)
{
    return b->plan->nodes[node].dtype;
}

static int cast(struct builder *b, int node, enum dtype dtype)
{
    return dtype_of(b, node) == dtype ? node : builder_unary(b, NODE_CAST, dtype, node);
}

static int fold(const struct reducing *r, enum fold kind, int node)
{
    enum dtype dtype = dtype_is_float(dtype_of(r->b, node)) ? DTYPE_FLOAT64 : DTYPE_INT64;
    return builder_add(
        r->b, (struct node){
                  .op = NODE_FOLD, .dtype = dtype, .detail = kind, .args = { node, r->mask } });
}

/* Sums and means */

/* How many elements take part, as a float64. */
static int n_taken(const struct reducing *r)
{
    return r->has_where ? cast(r->b, fold(r, FOLD_SUM, r->mask), DTYPE_FLOAT64)
                        : real(r->b, (double)r->b->plan->n_reduced);
}

static int sum(const struct reducing *r)
{
    enum dtype dtype = r->x->dtype;
    if (dtype == DTYPE_BOOL)
        return fold(r, FOLD_SUM, builder_mask(r->b, r->x));
    bool is_narrow = dtype_size(dtype) <= 2;
    enum dtype wide = dtype_is_float(dtype) ? (is_narrow ? DTYPE_FLOAT32 : dtype)
                      : is_narrow           ? DTYPE_INT32
                                            : DTYPE_INT64;
    return fold(r, FOLD_SUM, builder_number(r->b, r->x, wide));
}

/* A sum of 64-bit integers could wrap, so NumPy adds them as floats. */
static int mean(const struct reducing *r)
{
    struct builder *b = r->b;
    int total = dtype_size(r->x->dtype) == 8
                    ? fold(r, FOLD_SUM, builder_number(b, r->x, DTYPE_FLOAT64))
                    : cast(b, sum(r), DTYPE_FLOAT64);
    return builder_function(b, FN_DIVIDE, total, n_taken(r));
}

/* The centre has been rounded to the result's dtype. The sum of the distances from it tells by how
 * much, and corrects for that. */
static int variance(const struct reducing *r, const struct term *centre, double correction)
{
    struct builder *b = r->b;
    enum dtype dtype = centre->dtype == DTYPE_FLOAT64 ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    int value = builder_number(b, r->x, dtype);
    int distance = builder_function(b, FN_SUBTRACT, value, builder_number(b, centre, dtype));
    int squares = fold(r, FOLD_SUM, builder_function(b, FN_MULTIPLY, distance, distance));
    int total = fold(r, FOLD_SUM, distance), n = n_taken(r), zero = real(b, 0);
    int excess = builder_function(b, FN_MULTIPLY, total, builder_function(b, FN_DIVIDE, total, n));
    /* If both have overflowed, the difference must be infinite and not NaN. */
    excess = builder_function(b, FN_MINIMUM, excess, real(b, DBL_MAX));
    squares =
        builder_function(b, FN_MAXIMUM, builder_function(b, FN_SUBTRACT, squares, excess), zero);
    int freedom = builder_function(b, FN_SUBTRACT, n, real(b, correction));
    return builder_function(b, FN_DIVIDE, squares, builder_function(b, FN_MAXIMUM, freedom, zero));
}

/* Extremes. All are the maximum of keys: signed integers that are greater for a better element, and
 * greatest for NaN. So the order of the elements cannot change the answer. */

/* What a key is made from. */
static enum dtype keyed_dtype(enum dtype dtype)
{
    return dtype_size(dtype) >= 4 ? dtype : dtype_is_float(dtype) ? DTYPE_FLOAT32 : DTYPE_INT32;
}

/* Each of these two undoes itself. */
static int flip_if_least(const struct reducing *r, int key)
{
    bool seeks_least = r->reducer == REDUCER_MIN || r->reducer == REDUCER_ARGMIN;
    return seeks_least ? builder_function(r->b, FN_INVERT, key, 0) : key;
}

static int sort_as_signed(struct builder *b, int node)
{
    enum dtype dtype = dtype_of(b, node), key = dtype_integer(dtype_size(dtype), true);
    if (dtype == key)
        return node;
    if (dtype_is_float(dtype))
        return builder_unary(b, NODE_ORDINAL, key, node);
    node = builder_unary(b, NODE_BITCAST, key, node);
    return builder_function(b, FN_XOR, node, constant(b, key, (int64_t)integer_min(key)));
}

static int to_key(const struct reducing *r, int value)
{
    struct builder *b = r->b;
    int key = flip_if_least(r, sort_as_signed(b, value));
    if (!dtype_is_float(dtype_of(b, value)))
        return key;
    int is_nan = builder_add(b, (struct node){ .op = NODE_COMPARE,
                                               .dtype = DTYPE_MASK,
                                               .detail = REL_UNORDERED,
                                               .args = { value, value } });
    enum dtype dtype = dtype_of(b, key);
    return builder_choose(b, is_nan, constant(b, dtype, (int64_t)integer_max(dtype)), key);
}

static bool extreme(const struct reducing *r, const struct term *initial, int *node,
                    struct error *err)
{
    struct builder *b = r->b;
    enum dtype dtype = keyed_dtype(r->x->dtype);
    int best = fold(r, FOLD_MAXIMUM, to_key(r, builder_number(b, r->x, dtype)));
    if (initial->kind == TERM_SCALAR) {
        uint64_t bits = 0;
        struct term first;
        if (!assign_scalar(b->request->rules, r->x->dtype, initial->scalar, &bits, err))
            return false;
        term_set_node(&first, builder_scalar(b, r->x->dtype, bits), r->x->dtype, true);
        best = builder_function(b, FN_MAXIMUM, best,
                                cast(b, to_key(r, builder_number(b, &first, dtype)), DTYPE_INT64));
    }
    best = flip_if_least(r, cast(b, best, dtype_integer(dtype_size(dtype), true)));
    best = sort_as_signed(b, builder_unary(b, NODE_BITCAST, dtype, best));
    *node = builder_unary(b, NODE_BITCAST, dtype, best);
    return true;
}

static int place_of_extreme(const struct reducing *r)
{
    struct builder *b = r->b;
    enum dtype dtype = keyed_dtype(r->x->dtype);
    int value = builder_number(b, r->x, dtype);
    if (dtype_is_float(dtype)) /* so that -0 ties with 0 */
        value = builder_function(b, FN_ADD, value, constant(b, dtype, 0));
    return fold(r, FOLD_PLACE, to_key(r, value));
}

/* Checking */

static bool add_axis(struct plan *plan, wide_int axis, struct error *err)
{
    int rank = plan->shape.rank;
    if (axis < -rank || axis >= rank)
        return fail(err, ERR_SHAPE, "there is no axis %s in shape %s",
                    scalar_text(scalar_integer(axis)).chars, shape_text(&plan->shape).chars);
    int from_last = (int)(axis < 0 ? -1 - axis : rank - 1 - axis);
    if (plan->reduced >> from_last & 1)
        return fail(err, ERR_SHAPE, "axis %d is given twice", rank - 1 - from_last);
    plan->reduced |= 1U << from_last;
    return true;
}

static bool read_axes(struct builder *b, const struct term *axis, struct error *err)
{
    struct plan *plan = b->plan;
    bool is_list = axis->kind == TERM_LIST;
    plan->reduced = axis->kind == TERM_ABSENT ? (1U << plan->shape.rank) - 1 : 0;
    if (is_list ? axis->dtype != DTYPE_INT64
                : axis->kind == TERM_SCALAR && axis->scalar->kind != KIND_INTEGER)
        return fail(err, ERR_ARGUMENT, "an axis must be an integer");
    int n_axes = axis->kind == TERM_ABSENT || b->request->is_trial ? 0
                 : is_list                                         ? axis->list->list.n_items
                                                                   : 1;
    for (int i = 0; i < n_axes; i++)
        if (!add_axis(plan,
                      is_list ? (int64_t)b->request->program->items[axis->list->list.first_item + i]
                              : axis->scalar->integer,
                      err))
            return false;
    struct shape reduced = { 0 };
    for (int n = 0; n < plan->shape.rank; n++)
        if (plan->reduced >> n & 1)
            reduced.extents[reduced.rank++] = plan->shape.extents[plan->shape.rank - 1 - n];
    return shape_count(&reduced, &plan->n_reduced, err);
}

static bool check_defined(const struct reducing *r, const struct primitive *primitive,
                          const struct term *initial, struct error *err)
{
    bool is_empty = r->b->plan->n_reduced == 0;
    bool lacks_initial =
        (r->reducer == REDUCER_MIN || r->reducer == REDUCER_MAX) && initial->kind == TERM_ABSENT;
    if (lacks_initial && r->has_where)
        return fail(err, ERR_ARGUMENT, "%s with where= needs initial=, for when no element is left",
                    primitive->function);
    if (is_empty && (lacks_initial || r->reducer == REDUCER_ARGMIN || r->reducer == REDUCER_ARGMAX))
        return fail(err, ERR_SHAPE, "%s has no elements to choose from in shape %s%s",
                    primitive->function, shape_text(&r->b->plan->shape).chars,
                    lacks_initial ? "; give initial=" : "");
    return r->reducer < REDUCER_MEAN || r->b->request->rules != RULES_TORCH ||
           dtype_is_float(r->x->dtype) ||
           fail(err, ERR_DTYPE, "under the torch rules mean, var and std take floats, not %s",
                dtypes[r->x->dtype].name);
}

static enum dtype result_dtype(enum rules rules, enum reducer reducer, enum dtype dtype)
{
    switch (reducer) {
    case REDUCER_ANY:
    case REDUCER_ALL:
        return DTYPE_BOOL;
    case REDUCER_SUM:
    case REDUCER_PROD:
        if (dtype_is_float(dtype))
            return dtype;
        return rules == RULES_NUMPY && dtype != DTYPE_BOOL && !dtypes[dtype].is_signed
                   ? DTYPE_UINT64
                   : DTYPE_INT64;
    case REDUCER_MIN:
    case REDUCER_MAX:
        return dtype;
    case REDUCER_MEAN:
    case REDUCER_VAR:
    case REDUCER_STD:
        return dtype_is_float(dtype) ? dtype : DTYPE_FLOAT64;
    default:
        return DTYPE_INT64;
    }
}

static bool compute(const struct reducing *r, const struct term *args, int *node, struct error *err)
{
    struct builder *b = r->b;
    const struct term *extra = &args[REDUCED_EXTRA];
    switch (r->reducer) {
    case REDUCER_COUNT:
    case REDUCER_ANY:
    case REDUCER_ALL: /* the count of those that are false */
        *node =
            fold(r, FOLD_SUM, builder_not_if(b, r->reducer == REDUCER_ALL, builder_mask(b, r->x)));
        break;
    case REDUCER_SUM:
        *node = sum(r);
        break;
    case REDUCER_PROD:
        *node = builder_number(b, r->x, dtype_is_float(r->x->dtype) ? DTYPE_FLOAT64 : DTYPE_INT64);
        *node = fold(r, FOLD_PRODUCT, *node);
        break;
    case REDUCER_MIN:
    case REDUCER_MAX:
        return extreme(r, extra, node, err);
    case REDUCER_ARGMIN:
    case REDUCER_ARGMAX:
        *node = place_of_extreme(r);
        break;
    case REDUCER_MEAN:
        *node = mean(r);
        break;
    case REDUCER_VAR:
    case REDUCER_STD:
        *node = variance(r, &args[REDUCED_CENTRE],
                         extra->kind == TERM_SCALAR ? scalar_as_double(extra->scalar) : 0);
        *node = r->reducer == REDUCER_STD ? builder_function(b, FN_SQRT, *node, 0) : *node;
        break;
    }
    return true;
}

static NOT_INLINED bool lower_fold(struct builder *b, const struct primitive *primitive,
                                   struct term *args, enum dtype dtype, struct term *result,
                                   struct error *err)
{
    struct reducing r = { b, primitive->variant, &args[REDUCED_X],
                          args[REDUCED_WHERE].kind != TERM_ABSENT };
    if (!r.has_where)
        r.mask = builder_add(b, (struct node){ .op = NODE_TRUE, .dtype = DTYPE_MASK });
    int node = 0;
    if ((r.has_where && !builder_load_mask(b, &args[REDUCED_WHERE], &r.mask, err)) ||
        (r.reducer >= REDUCER_VAR && !builder_load(b, &args[REDUCED_CENTRE], err)) ||
        !read_axes(b, &args[REDUCED_AXIS], err) ||
        !check_defined(&r, primitive, &args[REDUCED_EXTRA], err) || !compute(&r, args, &node, err))
        return false;
    node = dtype == DTYPE_BOOL ? builder_not_if(b, r.reducer == REDUCER_ALL,
                                                builder_unary(b, NODE_TRUTH, DTYPE_MASK, node))
                               : cast(b, node, dtype);
    b->has_folds = true;
    b->keeps_dims = term_is_true(&args[REDUCED_KEEPDIMS]);
    int rank = b->plan->shape.rank - (b->keeps_dims ? 0 : __builtin_popcount(b->plan->reduced));
    term_set_node(result, node, dtype, rank == 0);
    return true;
}

/* A count that is the whole result has a sink of its own, which can stop at the first true element.
 * There `all` asks whether none is false. */
bool lower_reduction(struct builder *b, const struct primitive *primitive, struct term *args,
                     struct term *result, struct error *err)
{
    enum reducer reducer = primitive->variant;
    struct term *x = &args[REDUCED_X];
    enum dtype dtype = result_dtype(b->request->rules, reducer, x->dtype);
    builder_note_dtypes(b, x->dtype, DTYPE_NONE, DTYPE_NONE, dtype);
    if (!builder_load(b, x, err))
        return false;
    if (b->request->purpose != PLAN_WHOLE && b->request->purpose != PLAN_COUNT)
        return lower_fold(b, primitive, args, dtype, result, err);
    b->plan->outputs[0].reduction = reducer == REDUCER_COUNT ? REDUCE_COUNT
                                    : reducer == REDUCER_ANY ? REDUCE_ANY
                                                             : REDUCE_NONE;
    builder_end_in(b, SINK_REDUCE, builder_not_if(b, reducer == REDUCER_ALL, builder_mask(b, x)), 0,
                   dtype, result);
    return true;
}
