#include "ops/plan/result.h"

#include "ops/plan/admit.h"

#include <inttypes.h>

/* Strides that count bits must not overflow. */
#define MAX_PACKED_SPAN_BYTES (INT64_C(1) << 58)

static bool check_packed(const struct view *view, const char *name, int64_t n_bits,
                         struct error *err)
{
    if (view_is_formatted(view))
        return fail(err, ERR_ARGUMENT, "%s is %s, but packed bits have no format", name,
                    formats[view->format].name);
    if (view->shape.rank == 0)
        return fail(err, ERR_SHAPE, "%s has rank 0, but packed bits run along a last axis", name);
    if (view->span.high - view->span.low > MAX_PACKED_SPAN_BYTES ||
        view_dense_bytes(view) > MAX_PACKED_SPAN_BYTES ||
        view_row_bytes(view) > MAX_PACKED_SPAN_BYTES)
        return fail(err, ERR_SHAPE, "%s overflows: its packed bits span more than 2^58 bytes",
                    name);
    return 8 * view_row_bytes(view) >= n_bits ||
           fail(err, ERR_SHAPE, "a row of %s holds %" PRId64 " bits, but %" PRId64 " are needed",
                name, 8 * view_row_bytes(view), n_bits);
}

/* Rows of unstated length are as long as the other operands', unless those would broadcast to any.
 */
static bool broadcast_packed(struct builder *b, bool has_stated_length, struct error *err)
{
    const struct launch *launch = &b->plan->launch;
    int64_t n_cols = b->shape.rank ? b->shape.extents[b->shape.rank - 1] : 1;
    for (int i = 1; i < launch->n_operands; i++) {
        if (launch->operands[i].dtype != DTYPE_MASK || (b->row_bits[i] >= 0) != has_stated_length)
            continue;
        int input = launch->operands[i].input;
        const struct view *view = &b->request->inputs[input].view;
        const char *name = b->request->record->input_names[input];
        if (!check_packed(view, name, 0, err))
            return false;
        if (!has_stated_length)
            b->row_bits[i] = n_cols != 1 ? n_cols : 8 * view_row_bytes(view);
        struct shape shape = view->shape;
        shape.extents[shape.rank - 1] = b->request->is_trial ? 1 : b->row_bits[i];
        if (!check_packed(view, name, shape.extents[shape.rank - 1], err) ||
            !builder_broadcast(b, input, &shape, err))
            return false;
    }
    return true;
}

static bool refuse_shape(const struct shape *result, const struct view *out, struct error *err)
{
    return fail(err, ERR_SHAPE, "the result has shape %s, but the output has shape %s",
                shape_text(result).chars, shape_text(&out->shape).chars);
}

/* `shape` has been counted. */
static bool end_in_shape(struct builder *b, enum dtype dtype, const struct shape *shape,
                         struct error *err)
{
    const struct request *request = b->request;
    if (request->has_out && !shape_equal(&request->out.shape, shape))
        return refuse_shape(shape, &request->out, err);
    view_init_dense(&b->plan->result, dtype, shape);
    return true;
}

/* CompareScalar's, which run on from one row to the next. */
static bool end_in_flat_bits(struct builder *b, enum dtype dtype, struct error *err)
{
    const struct view *out = &b->request->out;
    int64_t n_bytes = div_ceil(b->n_wanted, 8);
    if (dtype != DTYPE_UINT8 && dtype != DTYPE_INT8)
        return fail(err, ERR_DTYPE, "the output is %s, but packed bits go into uint8 or int8",
                    dtypes[dtype].name);
    if (b->request->has_out && out->n_elems < n_bytes)
        return fail(err, ERR_SHAPE,
                    "%" PRId64 " bits need %" PRId64 " bytes, but the output has %" PRId64,
                    b->n_wanted, n_bytes, out->n_elems);
    b->plan->launch.n_elems = b->n_wanted;
    return view_init(&b->plan->result, dtype, 1, &n_bytes, NULL, err);
}

static bool end_in_rows_of_bits(struct builder *b, enum dtype dtype, struct error *err)
{
    const struct request *request = b->request;
    if (dtypes[dtype].kind != KIND_INTEGER)
        return fail(err, ERR_DTYPE, "the output is %s, but packed bits go into integers",
                    dtypes[dtype].name);
    if (b->shape.rank == 0)
        b->shape = (struct shape){ 1, { 1 } };
    struct shape shape = b->shape;
    int64_t *last = &shape.extents[shape.rank - 1];
    b->plan->launch.n_row_bytes = div_ceil(*last, 8);
    if (request->has_out && !check_packed(&request->out, "the output", *last, err))
        return false;
    *last = request->has_out && request->out.shape.rank == shape.rank
                ? request->out.shape.extents[shape.rank - 1]
                : div_ceil(*last, 8L * dtype_size(dtype));
    int64_t n_words;
    return shape_count(&shape, &n_words, err) && end_in_shape(b, dtype, &shape, err) &&
           check_packed(&b->plan->result, "the result", 0, err);
}

/* The output's first extent is its capacity. */
static bool end_in_selection(struct builder *b, enum dtype dtype, struct error *err)
{
    const struct view *out = &b->request->out;
    struct launch *launch = &b->plan->launch;
    struct shape shape = { 1 + launch->writes_indices, { launch->n_elems, b->shape.rank } };
    launch->shape = b->shape;
    launch->only_counts = b->request->only_counts;
    if (b->request->has_out &&
        (out->shape.rank != shape.rank ||
         (launch->writes_indices && out->shape.extents[1] != b->shape.rank))) {
        error_set(err, ERR_SHAPE, "the output has shape %s, but must be [capacity",
                  shape_text(&out->shape).chars);
        error_append(err, launch->writes_indices ? ", %d]" : "]", b->shape.rank);
        return false;
    }
    return view_init(&b->plan->result, dtype, shape.rank, shape.extents, NULL, err);
}

/* A mask can be written as any dtype, and its bits in any integer. Other values are never
 * converted. */
static bool choose_dtype(struct builder *b, const struct term *result, enum dtype *dtype,
                         struct error *err)
{
    const struct request *request = b->request;
    const struct kernel_key *key = &b->plan->key;
    bool is_free = key->sink == SINK_BITS ||
                   (key->sink == SINK_COUNT && result->dtype == DTYPE_BOOL) ||
                   (key->sink == SINK_STORE && key->nodes[result->index].dtype == DTYPE_MASK);
    *dtype = result->dtype;
    if (request->record->compute && b->plan->row >= 0 &&
        (is_free || !admit_has_row(b, result->dtype)))
        *dtype = request->record->rows[b->plan->row].output;
    if (!is_free && *dtype != result->dtype)
        return fail(err, ERR_DTYPE,
                    "under the %s rules the result is %s, but the record's row has %s",
                    rules_names[request->rules], dtypes[result->dtype].name, dtypes[*dtype].name);
    if (request->out.dtype)
        *dtype = request->out.dtype;
    return is_free || *dtype == result->dtype ||
           fail(err, ERR_DTYPE, "the result is %s, but the output is %s",
                dtypes[result->dtype].name, dtypes[*dtype].name);
}

static bool end_in_sink(struct builder *b, const struct term *result, enum dtype dtype,
                        struct error *err)
{
    struct kernel_key *key = &b->plan->key;
    switch (key->sink) {
    case SINK_BITS:
        return b->n_wanted >= 0 ? end_in_flat_bits(b, dtype, err)
                                : end_in_rows_of_bits(b, dtype, err);
    case SINK_COMPRESS:
        return end_in_selection(b, dtype, err);
    case SINK_COUNT:
        return end_in_shape(b, dtype, &(struct shape){ 0 }, err);
    case SINK_STORE:
        key->value = builder_cast(b, result, dtype);
        if (b->is_full)
            return fail(err, ERR_LIMIT, "the expression is too large for one kernel");
        __attribute__((fallthrough));
    default:
        return end_in_shape(b, dtype, &b->shape, err);
    }
}

/* The output if it is described, or else the first input of the result's shape that has a format.
 */
static const struct view *format_model(const struct builder *b)
{
    const struct launch *launch = &b->plan->launch;
    if (b->request->has_out || b->request->out.format)
        return &b->request->out;
    for (int i = 1; i < launch->n_operands; i++) {
        const struct view *view = &b->request->inputs[launch->operands[i].input].view;
        if (view_is_formatted(view) && shape_equal(&view->shape, &b->shape))
            return view;
    }
    return NULL;
}

static bool choose_format(struct builder *b, enum dtype dtype, struct error *err)
{
    const struct request *request = b->request;
    const struct record *record = request->record;
    enum sink sink = b->plan->key.sink;
    bool may_have_one = sink == SINK_STORE || sink == SINK_SCATTER;
    const struct view *model =
        may_have_one || request->has_out || request->out.format ? format_model(b) : NULL;
    int format = b->has_stated_format && model != &request->out ? b->stated_format
                 : model                                        ? model->format
                                                                : FORMAT_ND;

    bool is_admitted = record->n_rows < 0 || (record->promotes && record->is_dynamic_format &&
                                              !record->need_check_supported);
    if (!is_admitted && !admit_operands(b, dtype, &format, err))
        return false;
    if (format_is_plain(format))
        return true;
    if (!may_have_one)
        return fail(err, ERR_ARGUMENT, "this result is plain, so the output cannot be %s",
                    formats[format].name);
    const char *recorded = record->reshape_types[record->n_inputs];
    return view_set_format(&b->plan->result, format,
                           recorded && *recorded ? recorded
                           : model               ? model->reshape_type
                                                 : NULL,
                           err);
}

bool result_plan(struct builder *b, const struct term *result, struct error *err)
{
    const struct request *request = b->request;
    struct launch *launch = &b->plan->launch;
    enum dtype dtype;
    if (b->has_packed_input && !(broadcast_packed(b, true, err) && broadcast_packed(b, false, err)))
        return false;
    if (!shape_count(&b->shape, &launch->n_elems, err) || !choose_dtype(b, result, &dtype, err) ||
        !end_in_sink(b, result, dtype, err) || !choose_format(b, dtype, err))
        return false;
    if (request->has_out && !view_check_distinct(&request->out, err)) {
        error_prefix(err, "the output's ");
        return false;
    }
    launch->out = request->has_out ? &request->out : &b->plan->result;
    launch->result = &b->plan->result;
    return true;
}
