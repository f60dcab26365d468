/* What each sink needs around its kernel: counting first, staging, and writing what the kernel
 * leaves. */
#include "ops/sweep.h"

#include <inttypes.h>

static bool overlaps_output(const struct sweep *sweep, const char *data, struct span span)
{
    return spans_overlap(data, span, sweep->addresses->out, sweep_output(sweep)->span);
}

static bool clear_padding(const struct sweep *sweep, struct view *rows, struct error *err)
{
    int64_t n_used = sweep->launch->n_row_bytes, n_padding = view_row_bytes(rows) - n_used;
    if (n_padding == 0 || rows->n_elems == 0)
        return true;
    int64_t n_rows = rows->n_elems / rows->shape.extents[rows->shape.rank - 1];
    for (int64_t row = 0; row < n_rows; row++) {
        if (row % CHUNK_ELEMS == 0 && !launch_may_continue(sweep->limits, err))
            return false;
        memset(view_row(rows, row) + n_used, 0, (size_t)n_padding);
    }
    return true;
}

static bool run_bits(struct sweep *sweep, struct error *err)
{
    const struct launch *launch = sweep->launch;
    bool is_staged = launch->operands[0].is_staged;
    struct view rows = is_staged ? *launch->result : *launch->out;
    rows.data =
        is_staged ? sweep_allocate(sweep, view_dense_bytes(&rows), err) : sweep->addresses->out;
    sweep->args.operands[0].data = rows.data;
    int64_t unused;
    return (rows.data || !is_staged) && sweep_run(sweep, ENTRY_RUN, NULL, &unused, err) &&
           (launch->has_flat_bits || clear_padding(sweep, &rows, err)) &&
           (!is_staged || sweep_copy_out(sweep, rows.data, rows.n_elems, err));
}

/* Room for where each chunk starts in the stream; NULL for one thread, which failing that will do.
 */
static int64_t *allocate_positions(struct sweep *sweep)
{
    struct error ignored;
    if (sweep_threads(sweep) == 1)
        return NULL;
    return sweep_allocate(sweep, (sweep_n_chunks(sweep) + 1) * (int64_t)sizeof(int64_t), &ignored);
}

static bool count_selected(struct sweep *sweep, int64_t *positions, int64_t *n_selected,
                           struct error *err)
{
    if (sweep->launch->n_elems && sweep->launch->keeps_mask) {
        sweep->args.scratch = sweep_allocate(
            sweep, div_ceil(sweep->launch->n_elems + SCRATCH_LOOKAHEAD_BITS, 8), err);
        if (!sweep->args.scratch)
            return false;
    }
    return sweep_run(sweep, ENTRY_COUNT, positions, n_selected, err);
}

static bool run_scatter(struct sweep *sweep, struct error *err)
{
    const struct launch *launch = sweep->launch;
    const struct view *source = sweep->addresses->stream ?: launch->source;
    char *data = sweep->addresses->inputs[launch->source_input].data;
    bool needs_copy = !view_is_contiguous(source) || overlaps_output(sweep, data, source->span);
    int64_t *positions = allocate_positions(sweep);

    /* A source as long as the mask cannot fall short, which saves the counting pass. */
    int64_t n_selected = launch->n_elems;
    if ((source->n_elems < launch->n_elems || needs_copy || positions || launch->keeps_mask) &&
        !count_selected(sweep, positions, &n_selected, err))
        return false;
    if (n_selected > source->n_elems)
        return fail(err, ERR_SHAPE,
                    "the mask selects %" PRId64 " elements, but the source has %" PRId64,
                    n_selected, source->n_elems);

    if (n_selected == 0 && sweep->args.in_place)
        return true;

    sweep->args.stream = needs_copy ? sweep_copy(sweep, source, data, n_selected, err) : data;
    sweep->args.limit = needs_copy ? n_selected : source->n_elems;
    return (sweep->args.stream || !needs_copy) &&
           sweep_run(sweep, ENTRY_RUN, positions, &n_selected, err);
}

/* Turns the `n` rising indices that end `dense` into rows of coordinates that fill it. A row never
 * reaches an index that is still to be read. */
static bool unravel(const struct sweep *sweep, char *dense, int64_t n, struct error *err)
{
    const struct shape *shape = &sweep->launch->shape;
    const char *indices = dense + n * (shape->rank - 1) * (int64_t)sizeof(int64_t);
    uint64_t coordinates[MAX_RANK] = { 0 }, previous = 0;
    for (int64_t i = 0; i < n; i++) {
        if (i % CHUNK_ELEMS == 0 && !launch_may_continue(sweep->limits, err))
            return false;
        uint64_t index;
        memcpy(&index, indices + i * sizeof index, sizeof index);
        uint64_t carry = index - previous;
        previous = index;
        for (int axis = shape->rank - 1; axis >= 0; axis--) {
            uint64_t extent = (uint64_t)shape->extents[axis], sum = coordinates[axis] + carry;
            carry = sum < extent ? 0 : sum / extent;
            coordinates[axis] = sum - carry * extent;
            memcpy(dense + (i * shape->rank + axis) * sizeof index, &coordinates[axis],
                   sizeof index);
        }
    }
    return true;
}

bool launch_check_room(const struct view *out, int64_t n_selected, struct error *err)
{
    return n_selected <= out->shape.extents[0] ||
           fail(err, ERR_SHAPE,
                "the mask selects %" PRId64 " elements, but the output has room for %" PRId64,
                n_selected, out->shape.extents[0]);
}

static bool run_compress(struct sweep *sweep, int64_t *n_selected, struct error *err)
{
    const struct launch *launch = sweep->launch;
    const struct view *out = sweep_output(sweep);
    int64_t *positions = allocate_positions(sweep);
    if (!count_selected(sweep, positions, n_selected, err))
        return false;
    int64_t n = *n_selected, width = launch->writes_indices ? launch->shape.rank : 1,
            size = dtype_size(out->dtype);
    if (launch->only_counts)
        return true;
    if (!launch_check_room(out, n, err))
        return false;
    if (n * width == 0)
        return true;

    bool is_staged = !view_is_contiguous(out);
    for (int i = 1; i < launch->n_operands; i++)
        is_staged |=
            overlaps_output(sweep, sweep->addresses->inputs[launch->operands[i].input].data,
                            launch->operands[i].span);
    char *dense = is_staged ? sweep_allocate(sweep, n * width * size, err) : sweep->addresses->out;
    if (!dense)
        return false;
    sweep->args.stream = dense + n * (width - 1) * size;
    sweep->args.limit = n;
    int64_t n_written;
    if (!sweep_run(sweep, ENTRY_RUN, positions, &n_written, err))
        return false;
    /* Otherwise the caller would be handed memory that nothing had written. */
    if (n_written != n)
        return fail(err, ERR_BUFFER, "the mask changed during the run; the output is unspecified");
    return (width == 1 || unravel(sweep, dense, n, err)) &&
           (!is_staged || sweep_copy_out(sweep, dense, n * width, err));
}

static bool run_count(struct sweep *sweep, struct error *err)
{
    const struct launch *launch = sweep->launch;
    int64_t n;
    if (!sweep_run(sweep, ENTRY_RUN, NULL, &n, err))
        return false;
    uint64_t bits = (uint64_t)n;
    if (launch->reduction != REDUCE_COUNT)
        bits = (n > 0) == (launch->reduction == REDUCE_ANY) ? dtype_one(launch->out->dtype) : 0;
    memcpy(sweep->addresses->out, &bits, (size_t)dtype_size(launch->out->dtype));
    return true;
}

bool sink_run(struct sweep *sweep, int64_t *n_selected, struct error *err)
{
    switch (sweep->launch->sink) {
    case SINK_BITS:
        return run_bits(sweep, err);
    case SINK_SCATTER:
        return sweep->launch->n_elems == 0 || run_scatter(sweep, err);
    case SINK_COMPRESS:
        return run_compress(sweep, n_selected, err);
    case SINK_COUNT:
        return run_count(sweep, err);
    default:
        return sweep_run(sweep, ENTRY_RUN, NULL, n_selected, err);
    }
}
