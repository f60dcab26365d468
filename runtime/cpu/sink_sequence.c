/* A scatter and a compress: counting first, and giving the kernel a dense sequence. */
#include "runtime/cpu/boxes.h"
#include "runtime/cpu/sinks.h"
#include "runtime/cpu/sweep.h"
#include "runtime/cpu/window.h"

static bool overlaps_output(const struct run *run, const char *data, struct span span)
{
    return spans_overlap(data, span, run->addresses->outs[0], run_output(run)->span);
}

/* Room for where each chunk starts in the sequence, which threads and a window need. Otherwise
 * NULL, as it is when memory is short: then one thread and a dense copy must do. */
static int64_t *allocate_positions(struct run *run, bool wants_window)
{
    struct error ignored;
    if (run->n_threads == 1 && !(wants_window && run->axes->n_elems > MIN_CHUNK_ELEMS))
        return NULL;
    return run_allocate(run, (chunk_count(run) + 1) * (int64_t)sizeof(int64_t), &ignored);
}

static bool count_true(struct run *run, int64_t *positions, int64_t *n_true, struct error *err)
{
    if (run->axes->n_elems && run->launch->key.keeps_mask) {
        run->args.scratch =
            run_allocate(run, div_ceil(run->axes->n_elems + SCRATCH_LOOKAHEAD_BITS, 8), err);
        if (!run->args.scratch)
            return false;
    }
    return sweep_elements(run, ENTRY_COUNT, positions, n_true, err);
}

bool scatter_run(struct run *run, int64_t *n_true, struct error *err)
{
    if (plan_is_empty(run->plan))
        return true;
    const struct plan_output *output = &run->plan->outputs[0];
    const struct view *source = run->addresses->sequence ?: output->source;
    char *data = run->addresses->inputs[output->source_input].data;
    /* The kernel moves bits, so it needs the source in the output's order of bytes. */
    struct view reordered;
    if (output->view->is_swapped) {
        reordered = *source;
        reordered.is_swapped = !source->is_swapped;
        source = &reordered;
    }
    bool is_strided = !view_is_native(source);
    bool overlaps = overlaps_output(run, data, source->span),
         wants_window = is_strided && !overlaps;
    int64_t *positions = allocate_positions(run, wants_window);
    bool has_window = wants_window && positions,
         needs_copy = (is_strided || overlaps) && !has_window;

    /* A source as long as the mask cannot fall short, which saves the counting pass. */
    *n_true = run->axes->n_elems;
    if ((source->n_elems < run->axes->n_elems || needs_copy || positions ||
         run->launch->key.keeps_mask) &&
        !count_true(run, positions, n_true, err))
        return false;
    if (!check_source(source, *n_true, err))
        return false;

    if (run->addresses->only_checks || (*n_true == 0 && run->args.in_place))
        return true;

    if (has_window && !window_open(run, source, data, positions, run->n_threads, err))
        return false;
    run->args.sequence = needs_copy ? run_copy(run, source, data, *n_true, err) : data;
    run->args.limit = needs_copy ? *n_true : source->n_elems;
    return (run->args.sequence || !needs_copy) &&
           sweep_elements(run, ENTRY_RUN, positions, n_true, err);
}

/* Turns the `n` rising indices that end `dense` into rows of coordinates that fill it. A row never
 * reaches an index that is still to be read. */
static bool unravel(const struct run *run, char *dense, int64_t n, struct error *err)
{
    const struct shape *shape = &run->plan->shape;
    const char *indices = dense + n * (shape->rank - 1) * (int64_t)sizeof(int64_t);
    uint64_t coordinates[MAX_RANK] = { 0 }, previous = 0;
    for (int64_t i = 0; i < n; i++) {
        if (i % CHUNK_ELEMS == 0 && !launch_may_continue(run->limits, err))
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

/* Whether each element of an operand lies at or past the place that it would have in a dense
 * output if the mask were all true. Writing in order then destroys only what has been read. */
static bool stays_ahead(const struct run *run, int index, const char *data)
{
    const struct axes *axes = run->axes;
    if (run->plan->operands[index].dtype == DTYPE_MASK || axes->has_blocks ||
        (uintptr_t)data < (uintptr_t)run->addresses->outs[0])
        return false;
    int64_t stride = dtype_size(run_output(run)->dtype);
    for (int axis = 0; axis < axes->rank; stride *= axes->extents[axis++])
        if (axes->strides[index][axis] < stride)
            return false;
    return true;
}

/* How the true elements reach the output. */
enum route { ROUTE_DIRECT, ROUTE_WINDOW, ROUTE_IN_PLACE, ROUTE_COPY };

static enum route choose_route(const struct run *run, const struct view *out, int64_t width,
                               bool has_positions)
{
    bool is_dense = view_is_native(out), overlaps = false;
    for (int i = run->plan->n_outputs; i < run->axes->n_operands; i++) {
        const struct plan_operand *operand = &run->plan->operands[i];
        const char *data = run->addresses->inputs[operand->input].data;
        if (!overlaps_output(run, data, operand->view->span))
            continue;
        if (!is_dense || width != 1 || !stays_ahead(run, i, data))
            return ROUTE_COPY;
        overlaps = true;
    }
    if (is_dense)
        return overlaps ? ROUTE_IN_PLACE : ROUTE_DIRECT;
    return width == 1 && has_positions ? ROUTE_WINDOW : ROUTE_COPY;
}

/* Otherwise the caller would be handed memory that nothing had written. */
static bool refuse_changed_mask(struct error *err)
{
    return fail(err, ERR_BUFFER, "the mask changed during the run; the output is unspecified");
}

bool compress_run(struct run *run, int64_t *n_true, struct error *err)
{
    const struct plan_output *output = &run->plan->outputs[0];
    const struct view *out = run_output(run);
    int64_t width = output->writes_coordinates ? run->plan->shape.rank : 1,
            size = dtype_size(out->dtype);
    int64_t *positions = allocate_positions(run, output->room_axis > 0 || !view_is_native(out));
    if (!count_true(run, positions, n_true, err))
        return false;
    int64_t n = *n_true;
    if (output->has_axis)
        *n_true = n / output->n_per_place;
    if (output->only_counts)
        return true;
    if (!check_room(out, output->room_axis, *n_true, err))
        return false;
    if (run->addresses->only_checks || n == 0 || out->n_elems == 0)
        return true;
    struct view written;
    if (output->has_axis) {
        written = *out;
        view_narrow_axis(&written, output->room_axis, *n_true);
        out = &written;
        if (written.n_elems != n)
            return refuse_changed_mask(err);
    }

    enum route route = choose_route(run, out, width, positions != NULL);
    bool is_temporary = route == ROUTE_COPY;
    if (route == ROUTE_WINDOW &&
        !window_open(run, out, run->addresses->outs[0], positions, run->n_threads, err))
        return false;
    char *dense = is_temporary ? run_allocate(run, n * width * size, err) : run->addresses->outs[0];
    if (!dense)
        return false;
    run->args.sequence = dense + n * (width - 1) * size;
    run->args.limit = n;
    int64_t n_written;
    /* In place, a later chunk would write over what an earlier one had still to read. */
    if (!sweep_elements(run, ENTRY_RUN, route == ROUTE_IN_PLACE ? NULL : positions, &n_written,
                        err))
        return false;
    if (n_written != n)
        return refuse_changed_mask(err);
    return (width == 1 || unravel(run, dense, n, err)) &&
           (!is_temporary || run_copy_out(run, out, dense, n * width, err));
}
