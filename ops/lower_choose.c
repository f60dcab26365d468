/* Select and MaskedFill: each element from one side or the other. */
#include "ops/compare.h"
#include "ops/lower.h"

static bool load_as(struct builder *b, struct term *term, enum dtype dtype, int *node,
                    struct error *err)
{
    uint64_t bits = 0;
    if (term->kind == TERM_SCALAR
            ? !assign_scalar(b->request->rules, dtype, term->scalar, &bits, err)
            : !builder_load(b, term, err))
        return false;
    *node =
        term->kind == TERM_SCALAR ? builder_scalar(b, dtype, bits) : builder_cast(b, term, dtype);
    return true;
}

static bool choose(struct builder *b, struct term *condition, struct term *chosen,
                   struct term *other, enum dtype dtype, struct term *result, struct error *err)
{
    int mask, first, second;
    if (!load_as(b, other, dtype, &second, err) || !builder_load_mask(b, condition, &mask, err) ||
        !load_as(b, chosen, dtype, &first, err))
        return false;
    int node = builder_add(
        b, (struct key_node){ .op = NODE_SELECT, .dtype = dtype, .args = { first, second, mask } });
    *result = node_term(node, dtype, condition->is_rank_0 && chosen->is_rank_0 && other->is_rank_0);
    return true;
}

static enum dtype where_dtype(const struct builder *b, const struct term *x, const struct term *y)
{
    enum rules rules = b->request->rules;
    if (y->kind != TERM_SCALAR)
        return x->kind == TERM_SCALAR ? where_dtype(b, y, x) : common_dtype(b, x, y);
    /* Two scalars meet in the dtype of the higher kind, which for an integer is int64 even if it
     * overflows. */
    if (x->kind == TERM_SCALAR) {
        struct scalar zero = { .kind = x->scalar->kind > y->scalar->kind ? x->scalar->kind
                                                                         : y->scalar->kind };
        return promote_alone(rules, &zero).dtype;
    }
    /* ml_dtypes has no rule for this, so NumPy falls back on the scalar's own dtype. */
    if (rules == RULES_NUMPY && x->dtype == DTYPE_BFLOAT16 && y->scalar->kind == KIND_FLOAT)
        return DTYPE_FLOAT64;
    return promote_scalar(rules, x->dtype, &(struct scalar){ .kind = y->scalar->kind }).dtype;
}

static enum dtype mask_dtype(const struct term *mask)
{
    return mask->kind == TERM_SCALAR ? DTYPE_BOOL : mask->dtype;
}

bool lower_where(struct builder *b, const struct op *op, struct term *args, struct term *result,
                 struct error *err)
{
    (void)op;
    enum dtype dtype = where_dtype(b, &args[1], &args[2]);
    return builder_admit(b, mask_dtype(&args[0]), dtype, dtype, dtype, err) &&
           choose(b, &args[0], &args[1], &args[2], dtype, result, err);
}

bool lower_masked_fill(struct builder *b, const struct op *op, struct term *args,
                       struct term *result, struct error *err)
{
    (void)op;
    struct term *x = &args[0], *value = &args[2];
    if (!builder_admit(b, x->dtype, mask_dtype(&args[1]), x->dtype, x->dtype, err))
        return false;
    if (value->kind != TERM_SCALAR && common_dtype(b, x, value) != x->dtype)
        return fail(err, ERR_DTYPE, "a value of %s cannot fill %s without loss",
                    dtypes[value->dtype].name, dtypes[x->dtype].name);
    return choose(b, &args[1], value, x, x->dtype, result, err);
}
