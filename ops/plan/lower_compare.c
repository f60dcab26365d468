/* The six comparisons, with a scalar or between tensors, and CompareScalar. */
#include "ops/plan/compare.h"
#include "ops/plan/lowerings.h"
#include "ops/plan/repeats.h"

#include <inttypes.h>

static int compare_nodes(struct builder *b, int relation, int left, int right)
{
    return builder_add(b, (struct node){ .op = NODE_COMPARE,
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
                              builder_in_partial_range(b, x->index, integer_min(x->dtype), -1));
    return builder_binary(b, NODE_AND, as_unsigned,
                          builder_in_partial_range(b, x->index, 0, integer_max(x->dtype)));
}

/* No CPU compares halves, and float32 holds them exactly. */
static int comparable(struct builder *b, const struct term *x, enum dtype dtype)
{
    int node = builder_number(b, x, dtype);
    return dtype_is_half(dtype) ? builder_unary(b, NODE_CAST, DTYPE_FLOAT32, node) : node;
}

static NOT_INLINED bool compare_tensors(struct builder *b, struct term *x, int relation,
                                        struct term *y, int *mask, struct error *err)
{
    enum dtype dtype = common_dtype(b, x, y);
    bool is_mixed = dtype == DTYPE_FLOAT64 && mixes_signs_at_64_bits(x->dtype, y->dtype);
    enum dtype noted = is_mixed ? DTYPE_UINT64 : dtype;
    builder_note_dtypes(b, noted, noted, DTYPE_NONE, DTYPE_BOOL);
    if (!builder_load(b, x, err) || !builder_load(b, y, err))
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

/* `output` is the dtype that the record is asked for. */
static bool compare_scalar(struct builder *b, struct term *x, int relation,
                           const struct scalar *scalar, enum dtype output, int *mask,
                           struct error *err)
{
    if (!builder_load(b, x, err))
        return false;
    struct promotion other = promote_scalar(b->request->rules, x->dtype, scalar);
    *mask = compare_with_scalar(b, x, relation, &other);
    builder_note_dtypes(b, other.dtype, other.dtype, DTYPE_NONE, output);
    return true;
}

bool compare_terms(struct builder *b, struct term *x, int relation, struct term *y, int *mask,
                   struct error *err)
{
    if (x->kind != TERM_SCALAR && y->kind != TERM_SCALAR)
        return compare_tensors(b, x, relation, y, mask, err);
    bool mirror = y->kind != TERM_SCALAR;
    return compare_scalar(b, mirror ? y : x, mirror ? relation_mirrored(relation) : relation,
                          (mirror ? x : y)->scalar, DTYPE_BOOL, mask, err);
}

HOT_PATH bool lower_comparison(struct builder *b, const struct primitive *primitive,
                               struct term *args, struct term *result, struct error *err)
{
    term_set_node(result, 0, DTYPE_BOOL, args[0].is_rank_0 && args[1].is_rank_0);
    return compare_terms(b, &args[0], primitive->variant, &args[1], &result->index, err);
}

bool lower_compare_scalar(struct builder *b, const struct primitive *primitive, struct term *args,
                          struct term *result, struct error *err)
{
    (void)primitive;
    enum { SRC, SCALAR, COUNT, CMP_MODE, FIRST_REPEAT_OPTION };
    const struct primitive *comparison =
        args[CMP_MODE].kind == TERM_TEXT ? primitive_find_mode(args[CMP_MODE].text) : NULL;
    if (!comparison)
        return fail(err, ERR_ARGUMENT, "attribute cmp_mode must be one of LT,GT,GE,EQ,NE,LE");

    const struct scalar *count = args[COUNT].kind == TERM_SCALAR ? args[COUNT].scalar : NULL;
    int64_t n_elems = builder_view(b, &args[SRC])->n_elems;
    if (count && (count->kind != KIND_INTEGER || count->integer < 0 || count->integer > n_elems))
        return fail(err, ERR_SHAPE, "count is %s, but src has %" PRId64 " elements",
                    scalar_text(*count).chars, n_elems);
    b->n_flat_bits = count ? (int64_t)count->integer : n_elems;

    int mask = 0;
    if (!repeats_load(b, &args[SRC], &args[FIRST_REPEAT_OPTION], count != NULL, err) ||
        !compare_scalar(b, &args[SRC], comparison->variant, args[SCALAR].scalar, DTYPE_UINT8, &mask,
                        err))
        return false;
    builder_end_in(b, SINK_PACK, mask, 0, DTYPE_UINT8, result);
    return true;
}
