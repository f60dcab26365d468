/* The six comparisons, with a scalar or between tensors, and CompareScalar. */
#include "ops/plan/compare.h"
#include "ops/plan/lower.h"

#include <inttypes.h>

static int compare_nodes(struct builder *b, int relation, int left, int right)
{
    return builder_add(b, (struct key_node){ .op = NODE_COMPARE,
                                             .dtype = DTYPE_MASK,
                                             .detail = relation,
                                             .args = { left, right } });
}

/* `x` is signed and `y` is uint64. A negative `x` is less, and any other compares as a uint64. */
static int compare_mixed_signs(struct builder *b, const struct term *x, int relation,
                               const struct term *y)
{
    int as_unsigned = compare_nodes(b, relation, builder_cast(b, x, DTYPE_UINT64), y->index);
    if (relation & REL_LT)
        return builder_binary(b, NODE_OR, as_unsigned,
                              builder_range(b, x->index, integer_min(x->dtype), -1));
    return builder_binary(b, NODE_AND, as_unsigned,
                          builder_range(b, x->index, 0, integer_max(x->dtype)));
}

/* No CPU compares halves, and float32 holds them exactly. */
static int comparable(struct builder *b, const struct term *x, enum dtype dtype)
{
    int node = builder_number(b, x, dtype);
    bool is_half = dtype_is_float(dtype) && dtype_size(dtype) == 2;
    return is_half ? builder_unary(b, NODE_CAST, DTYPE_FLOAT32, node) : node;
}

static NOT_INLINED bool compare_tensors(struct builder *b, struct term *x, int relation,
                                        struct term *y, int *mask, struct error *err)
{
    enum dtype dtype = common_dtype(b, x, y);
    bool is_mixed = dtype == DTYPE_FLOAT64 && mixes_signs_at_64_bits(x->dtype, y->dtype);
    enum dtype row = is_mixed ? DTYPE_UINT64 : dtype;
    if (!builder_admit(b, row, row, DTYPE_NONE, DTYPE_BOOL, err) || !builder_load(b, x, err) ||
        !builder_load(b, y, err))
        return false;
    if (!is_mixed) {
        int left = comparable(b, x, dtype);
        *mask = compare_nodes(b, relation, left, comparable(b, y, dtype));
    } else if (y->dtype == DTYPE_UINT64) {
        *mask = compare_mixed_signs(b, x, relation, y);
    } else {
        *mask = compare_mixed_signs(b, y, relation_mirrored(relation), x);
    }
    return true;
}

/* `output` is the dtype in the record's row. */
static bool compare_scalar(struct builder *b, struct term *x, int relation,
                           const struct scalar *scalar, enum dtype output, int *mask,
                           struct error *err)
{
    if (!builder_load(b, x, err))
        return false;
    struct promotion other = promote_scalar(b->request->rules, x->dtype, scalar);
    *mask = compare_with_scalar(b, x, relation, &other);
    return builder_admit(b, other.dtype, other.dtype, DTYPE_NONE, output, err);
}

HOT_PATH bool lower_comparison(struct builder *b, const struct op *op, struct term *args,
                               struct term *result, struct error *err)
{
    struct term *x = &args[0], *y = &args[1];
    term_set_node(result, 0, DTYPE_BOOL, x->is_rank_0 && y->is_rank_0);
    if (x->kind != TERM_SCALAR && y->kind != TERM_SCALAR)
        return compare_tensors(b, x, op->variant, y, &result->index, err);
    bool mirror = y->kind != TERM_SCALAR;
    return compare_scalar(b, &args[mirror], mirror ? relation_mirrored(op->variant) : op->variant,
                          args[!mirror].scalar, DTYPE_BOOL, &result->index, err);
}

bool lower_compare_scalar(struct builder *b, const struct op *op, struct term *args,
                          struct term *result, struct error *err)
{
    const struct attr_value *mode =
        record_get_attr(b->request->record, b->request->attrs, "cmp_mode");
    op = mode && mode->kind == VALUE_TEXT ? op_find_mode(mode->text) : NULL;
    if (!op)
        return fail(err, ERR_ARGUMENT, "attribute cmp_mode must be one of LT,GT,GE,EQ,NE,LE");

    const struct scalar *count = args[2].kind == TERM_SCALAR ? args[2].scalar : NULL;
    int64_t n_elems = builder_view(b, &args[0])->n_elems;
    if (count && (count->kind != KIND_INTEGER || count->integer < 0 || count->integer > n_elems))
        return fail(err, ERR_SHAPE, "count is %s, but src has %" PRId64 " elements",
                    scalar_text(*count).chars, n_elems);
    b->n_wanted = count ? (int64_t)count->integer : n_elems;
    if (!plan_repeats(b, builder_view(b, &args[0]), count != NULL, err))
        return false;

    int mask = 0;
    *result = (struct term){ .kind = TERM_SINK, .dtype = DTYPE_UINT8 };
    if (!compare_scalar(b, &args[0], op->variant, args[1].scalar, DTYPE_UINT8, &mask, err))
        return false;
    b->plan->key.sink = SINK_BITS;
    b->plan->key.mask = mask;
    return true;
}

bool lower_negation(struct builder *b, const struct op *op, struct term *args, struct term *result,
                    struct error *err)
{
    (void)op;
    *b->spare = *args[0].scalar;
    *result = args[0];
    result->scalar = b->spare;
    return scalar_negate(b->spare, err);
}
