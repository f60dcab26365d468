#include "ops/op.h"

#include "ops/compare.h"

#include <inttypes.h>

static const struct op *find_mode(const char *mode);

static const struct attr_value *get_attr(const struct builder *b, const char *name,
                                         enum attr_type type)
{
    return record_get_attr(b->request->record, b->request->attrs, name, type);
}

/* What all the comparisons share. `output` is the dtype in the record's row. */
static bool lower_relation(struct builder *b, struct term x, int relation, struct promotion other,
                           enum dtype output, struct term *result, struct error *err)
{
    struct dtype_row row = { .inputs = { other.dtype, other.dtype }, .output = output };
    if (!builder_admit(b, row, err) || !builder_load(b, &x, err))
        return false;
    *result = mask_term(compare_with_scalar(b, x, relation, other));
    return true;
}

static bool lower_comparison(struct builder *b, const struct op *op, struct term *args,
                             struct term *result, struct error *err)
{
    if ((args[0].kind == TERM_SCALAR) == (args[1].kind == TERM_SCALAR))
        return fail(err, ERR_ARGUMENT, "one input must be a tensor and the other a scalar");
    bool mirror = args[0].kind == TERM_SCALAR;
    struct term x = args[mirror];
    struct promotion other = promote_scalar(b->request->rules, x.dtype, args[!mirror].scalar);
    int relation = mirror ? relation_mirrored(op->relation) : op->relation;
    return lower_relation(b, x, relation, other, DTYPE_BOOL, result, err);
}

static bool lower_isin(struct builder *b, const struct op *op, struct term *args,
                       struct term *result, struct error *err)
{
    (void)op;
    const struct attr_value *invert = get_attr(b, "invert", ATTR_BOOL);
    int relation = invert && invert->scalar.integer ? REL_ALL & ~REL_EQ : REL_EQ;
    struct promotion member = promote_member(b->request->rules, args[0].dtype, args[1].scalar);
    return lower_relation(b, args[0], relation, member, DTYPE_BOOL, result, err);
}

static bool lower_compare_scalar(struct builder *b, const struct op *op, struct term *args,
                                 struct term *result, struct error *err)
{
    const struct attr_value *mode = get_attr(b, "cmp_mode", ATTR_STRING);
    op = mode ? find_mode(mode->text) : NULL;
    if (!op)
        return fail(err, ERR_ARGUMENT, "attribute cmp_mode must be one of LT,GT,GE,EQ,NE,LE");

    const struct attr_value *count = get_attr(b, "count", ATTR_INT);
    int64_t n_elems = builder_view(b, args[0])->n_elems;
    if (count && (count->scalar.integer < 0 || count->scalar.integer > n_elems))
        return fail(err, ERR_SHAPE, "count is %s, but src has %" PRId64 " elements",
                    scalar_text(count->scalar).chars, n_elems);
    b->n_wanted = count ? (int64_t)count->scalar.integer : n_elems;
    b->plan->key.sink = SINK_BITS;

    struct promotion other = promote_scalar(b->request->rules, args[0].dtype, args[1].scalar);
    return lower_relation(b, args[0], op->relation, other, DTYPE_UINT8, result, err);
}

static bool lower_masked_scatter(struct builder *b, const struct op *op, struct term *args,
                                 struct term *result, struct error *err)
{
    (void)op;
    struct term x = args[0], mask = args[1], source = args[2];
    struct dtype_row row = { .inputs = { x.dtype, mask.dtype, source.dtype }, .output = x.dtype };
    if (!builder_admit(b, row, err))
        return false;
    /* Whatever a record offers, the kernel moves bits from one tensor to the other. */
    if (source.dtype != x.dtype || dtype_is_float(mask.dtype))
        return fail(err, ERR_DTYPE, "no kernel scatters %s into %s by a mask of %s",
                    dtypes[source.dtype].name, dtypes[x.dtype].name, dtypes[mask.dtype].name);
    if (!builder_load(b, &x, err) || !builder_load(b, &mask, err))
        return false;

    struct plan *plan = b->plan;
    plan->key.sink = SINK_SCATTER;
    plan->key.mask = builder_mask(b, mask);
    plan->launch.kept_operand = plan->key.nodes[x.index].detail;
    plan->launch.source_input = source.index;
    plan->launch.source = *builder_view(b, source);
    *result = x;
    return true;
}

static const struct op ops[] = {
    { "equal", "aa", lower_comparison, REL_EQ, "EQ" },
    { "not_equal", "aa", lower_comparison, REL_LT | REL_GT | REL_UNORDERED, "NE" },
    { "greater", "aa", lower_comparison, REL_GT, "GT" },
    { "greater_equal", "aa", lower_comparison, REL_GT | REL_EQ, "GE" },
    { "less", "aa", lower_comparison, REL_LT, "LT" },
    { "less_equal", "aa", lower_comparison, REL_LT | REL_EQ, "LE" },
    { "is_in", "ts", .lower = lower_isin },
    { "compare_scalar", "ts", .lower = lower_compare_scalar },
    { "masked_scatter", "ttt", .lower = lower_masked_scatter },
};

static const struct op *find_mode(const char *mode)
{
    for (int i = 0; i < COUNT_OF(ops); i++)
        if (ops[i].mode && strcmp(ops[i].mode, mode) == 0)
            return &ops[i];
    return NULL;
}

const struct op *op_find(const char *kernel_name)
{
    for (int i = 0; i < COUNT_OF(ops); i++)
        if (strcmp(ops[i].kernel_name, kernel_name) == 0)
            return &ops[i];
    return NULL;
}
