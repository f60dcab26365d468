/* A scatter and a compress: counting first, and giving the kernel a dense stream. */
#include "runtime/cpu/sweep.h"

#include <inttypes.h>

static bool overlaps_output(const struct sweep *sweep, const char *data, struct span span)
{
    return spans_overlap(data, span, sweep->addresses->out, sweep_output(sweep)->span);
}

/* Room for where each chunk starts in the stream, which threads and a window need. Otherwise NULL,
 * as it is when memory is short: then one thread and a dense copy must do. */
static int64_t *allocate_positions(struct sweep *sweep, bool wants_window)
{
    struct error ignored;
    if (sweep_threads(sweep) == 1 && !(wants_window && sweep->launch->n_elems > MIN_CHUNK_ELEMS))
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

bool stream_scatter(struct sweep *sweep, struct error *err)
{
    const struct launch *launch = sweep->launch;
    const struct view *source = sweep->addresses->stream ?: launch->source;
    char *data = sweep->addresses->inputs[launch->source_input].data;
    bool is_strided = !view_is_contiguous(source);
    bool overlaps = overlaps_output(sweep, data, source->span),
         wants_window = is_strided && !overlaps;
    int64_t *positions = allocate_positions(sweep, wants_window);
    bool has_window = wants_window && positions,
         needs_copy = (is_strided || overlaps) && !has_window;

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

    if (has_window && !window_open(sweep, source, data, positions, err))
        return false;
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

/* Whether each element of an operand lies at or past the place that it would have in a dense
 * output if all were selected. Writing in order then destroys only what has been read. */
static bool stays_ahead(const struct sweep *sweep, const struct launch_operand *operand,
                        const char *data)
{
    const struct launch *launch = sweep->launch;
    if (operand->dtype == DTYPE_MASK || launch->has_blocks ||
        (uintptr_t)data < (uintptr_t)sweep->addresses->out)
        return false;
    int64_t stride = dtype_size(sweep_output(sweep)->dtype);
    for (int axis = 0; axis < launch->rank; stride *= launch->extents[axis++])
        if (operand->strides[axis] < stride)
            return false;
    return true;
}

/* How the selected elements reach the output. */
enum route { ROUTE_DIRECT, ROUTE_WINDOW, ROUTE_IN_PLACE, ROUTE_COPY };

static enum route choose_route(const struct sweep *sweep, int64_t width, bool has_positions)
{
    bool is_dense = view_is_contiguous(sweep_output(sweep)), overlaps = false;
    for (int i = 1; i < sweep->launch->n_operands; i++) {
        const struct launch_operand *operand = &sweep->launch->operands[i];
        const char *data = sweep->addresses->inputs[operand->input].data;
        if (!overlaps_output(sweep, data, operand->span))
            continue;
        if (!is_dense || width != 1 || !stays_ahead(sweep, operand, data))
            return ROUTE_COPY;
        overlaps = true;
    }
    if (is_dense)
        return overlaps ? ROUTE_IN_PLACE : ROUTE_DIRECT;
    return width == 1 && has_positions ? ROUTE_WINDOW : ROUTE_COPY;
}

bool stream_compress(struct sweep *sweep, int64_t *n_selected, struct error *err)
{
    const struct launch *launch = sweep->launch;
    const struct view *out = sweep_output(sweep);
    int64_t width = launch->writes_indices ? launch->shape.rank : 1, size = dtype_size(out->dtype);
    int64_t *positions = allocate_positions(sweep, !view_is_contiguous(out));
    if (!count_selected(sweep, positions, n_selected, err))
        return false;
    int64_t n = *n_selected;
    if (launch->only_counts)
        return true;
    if (!launch_check_room(out, n, err))
        return false;
    if (n * width == 0)
        return true;

    enum route route = choose_route(sweep, width, positions != NULL);
    bool is_staged = route == ROUTE_COPY;
    if (route == ROUTE_WINDOW && !window_open(sweep, out, sweep->addresses->out, positions, err))
        return false;
    char *dense = is_staged ? sweep_allocate(sweep, n * width * size, err) : sweep->addresses->out;
    if (!dense)
        return false;
    sweep->args.stream = dense + n * (width - 1) * size;
    sweep->args.limit = n;
    int64_t n_written;
    /* In place, a later chunk would write over what an earlier one had still to read. */
    if (!sweep_run(sweep, ENTRY_RUN, route == ROUTE_IN_PLACE ? NULL : positions, &n_written, err))
        return false;
    /* Otherwise the caller would be handed memory that nothing had written. */
    if (n_written != n)
        return fail(err, ERR_BUFFER, "the mask changed during the run; the output is unspecified");
    return (width == 1 || unravel(sweep, dense, n, err)) &&
           (!is_staged || sweep_copy_out(sweep, dense, n * width, err));
}
