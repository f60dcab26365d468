/* The operations that end an expression, and unpacking, which is where packed bits enter one. */
#include "ops/plan/lower.h"

static bool end_in(struct builder *b, enum sink sink, int mask, int value, enum dtype dtype,
                   struct term *result)
{
    struct kernel_key *key = &b->plan->key;
    key->sink = sink;
    key->mask = mask;
    key->value = value;
    *result = (struct term){ .kind = TERM_SINK, .dtype = dtype };
    return true;
}

bool lower_masked_scatter(struct builder *b, const struct op *op, struct term *args,
                          struct term *result, struct error *err)
{
    (void)op;
    struct term *x = &args[0], *source = &args[2];
    int mask;
    if (!builder_admit(b, x->dtype, args[1].dtype, source->dtype, x->dtype, err))
        return false;
    /* Whatever a record offers, the kernel moves bits from one tensor to the other. */
    if (source->dtype != x->dtype)
        return fail(err, ERR_DTYPE, "the source is %s, but x is %s", dtypes[source->dtype].name,
                    dtypes[x->dtype].name);
    if (!builder_load(b, x, err) || !builder_load_mask(b, &args[1], &mask, err))
        return false;

    struct launch *launch = &b->plan->launch;
    int value = builder_cast(b, x, x->dtype);
    launch->source_input = source->index;
    launch->source = builder_view(b, source);
    return end_in(b, SINK_SCATTER, mask, value, x->dtype, result);
}

bool lower_masked_select(struct builder *b, const struct op *op, struct term *args,
                         struct term *result, struct error *err)
{
    (void)op;
    struct term *x = &args[0];
    int mask;
    return builder_admit(b, x->dtype, args[1].dtype, DTYPE_NONE, x->dtype, err) &&
           builder_load(b, x, err) && builder_load_mask(b, &args[1], &mask, err) &&
           end_in(b, SINK_COMPRESS, mask, builder_cast(b, x, x->dtype), x->dtype, result);
}

/* What operations on the non-zero elements of any dtype share. */
static bool load_truth(struct builder *b, struct term *x, enum dtype output, int *mask,
                       struct error *err)
{
    if (!builder_admit(b, x->dtype, DTYPE_NONE, DTYPE_NONE, output, err) ||
        !builder_load(b, x, err))
        return false;
    *mask = builder_mask(b, x);
    return true;
}

bool lower_nonzero(struct builder *b, const struct op *op, struct term *args, struct term *result,
                   struct error *err)
{
    (void)op;
    int mask;
    b->plan->launch.writes_indices = true;
    return load_truth(b, &args[0], DTYPE_INT64, &mask, err) &&
           end_in(b, SINK_COMPRESS, mask, builder_unary(b, NODE_INDEX, DTYPE_INT64, 0), DTYPE_INT64,
                  result);
}

bool lower_reduction(struct builder *b, const struct op *op, struct term *args, struct term *result,
                     struct error *err)
{
    enum dtype dtype = op->variant == REDUCE_COUNT ? DTYPE_INT64 : DTYPE_BOOL;
    int mask;
    b->plan->launch.reduction = op->variant;
    return load_truth(b, &args[0], dtype, &mask, err) &&
           end_in(b, SINK_COUNT, builder_not_if(b, op->variant == REDUCE_ALL, mask), 0, dtype,
                  result);
}

bool lower_packbits(struct builder *b, const struct op *op, struct term *args, struct term *result,
                    struct error *err)
{
    (void)op;
    int mask;
    return builder_admit(b, args[0].dtype, DTYPE_NONE, DTYPE_NONE, DTYPE_UINT8, err) &&
           builder_load_mask(b, &args[0], &mask, err) &&
           end_in(b, SINK_BITS, mask, 0, DTYPE_UINT8, result);
}

/* Its shape is broadcast last, once the length of its rows is known (result.c). */
bool lower_unpackbits(struct builder *b, const struct op *op, struct term *args,
                      struct term *result, struct error *err)
{
    (void)op;
    const struct view *bits = builder_view(b, &args[0]);
    const struct scalar *count = args[1].kind == TERM_SCALAR ? args[1].scalar : NULL;
    if (!builder_admit(b, bits->dtype, DTYPE_NONE, DTYPE_NONE, DTYPE_BOOL, err))
        return false;
    if (dtypes[bits->dtype].kind != KIND_INTEGER)
        return fail(err, ERR_DTYPE, "packed bits are in integers, not in %s",
                    dtypes[bits->dtype].name);
    if (count && (count->kind != KIND_INTEGER || count->integer < 0 || count->integer > INT64_MAX))
        return fail(err, ERR_ARGUMENT, "count must be a number of bits, not %s",
                    scalar_text(*count).chars);

    int mask = builder_operand(b, args[0].index, DTYPE_MASK);
    b->row_bits[b->plan->launch.n_operands - 1] = count ? (int64_t)count->integer : -1;
    b->has_packed_input = true;
    term_set_node(result, builder_not_if(b, term_is_true(&args[2]), mask), DTYPE_BOOL, false);
    return true;
}
