#include "ops/launch.h"

#include "base/fpu.h"
#include "ops/sweep.h"

#include <inttypes.h>

/* Copies of what the kernel could not read where it lies. */
struct copies {
    int n;
    char *data[MAX_OPERANDS + 1];
    int64_t strides[MAX_OPERANDS][MAX_RANK];
};

static void copies_fini(struct copies *copies)
{
    for (int i = 0; i < copies->n; i++)
        free(copies->data[i]);
}

/* A dense copy of a view's first `n_elems` elements, which `copies` owns. */
static char *copy_view(const struct sweep *sweep, const struct view *view, int64_t n_elems,
                       struct copies *copies, struct error *err)
{
    int64_t size = dtype_size(view->dtype);
    char *data = malloc((size_t)max_i64(n_elems * size, 1));
    if (!data) {
        error_set(err, ERR_MEMORY, "out of memory for a copy of %" PRId64 " bytes", n_elems * size);
        return NULL;
    }
    copies->data[copies->n++] = data;
    for (int64_t begin = 0; begin < n_elems; begin += CHUNK_ELEMS) {
        if (!launch_may_continue(sweep->limits, err))
            return NULL;
        view_read(view, begin, min_i64(begin + CHUNK_ELEMS, n_elems), data + begin * size);
    }
    return data;
}

/* Broadcast axes stay broadcast, so the copy suits the layout that the kernel was compiled for. */
static bool copy_operand(struct sweep *sweep, int index, struct copies *copies, struct error *err)
{
    const struct launch *launch = sweep->launch;
    const struct launch_operand *operand = &launch->operands[index];
    struct view view = { .data = sweep->args.operands[index].data,
                         .dtype = operand->dtype,
                         .shape.rank = launch->rank,
                         .n_elems = 1 };
    for (int axis = 0; axis < launch->rank; axis++) {
        int64_t stride = operand->strides[axis];
        int64_t extent = stride ? launch->extents[axis] : 1;
        view.shape.extents[launch->rank - 1 - axis] = extent;
        view.strides[launch->rank - 1 - axis] = stride;
        copies->strides[index][axis] = stride ? view_dense_bytes(&view) : 0;
        view.n_elems *= extent;
    }
    char *data = copy_view(sweep, &view, view.n_elems, copies, err);
    if (data)
        sweep_bind(sweep, index, data, copies->strides[index]);
    return data != NULL;
}

/* Each element is read before it is written, so the very same view needs no copy. */
static bool is_the_output(const struct sweep *sweep, int index)
{
    const struct launch *launch = sweep->launch;
    if (sweep->args.operands[index].data != sweep->args.operands[0].data ||
        dtype_size(launch->operands[index].dtype) != dtype_size(launch->operands[0].dtype))
        return false;
    for (int axis = 0; axis < launch->rank; axis++)
        if (sweep->strides[index][axis] != sweep->strides[0][axis])
            return false;
    return true;
}

static bool bind_operands(struct sweep *sweep, const struct addresses *addresses,
                          struct copies *copies, struct error *err)
{
    const struct launch *launch = sweep->launch;
    const struct launch_operand *out = &launch->operands[0];
    sweep->args.scalars = launch->scalars;
    sweep_bind(sweep, 0, addresses->out, out->strides);
    for (int i = 1; i < launch->n_operands; i++) {
        const struct launch_operand *operand = &launch->operands[i];
        char *data = addresses->inputs[operand->input];
        sweep_bind(sweep, i, data, operand->strides);
        if (spans_overlap(data, operand->span, addresses->out, out->span) &&
            !is_the_output(sweep, i) && !copy_operand(sweep, i, copies, err))
            return false;
    }
    return true;
}

/* Counts the mask. With `positions`, also finds where in the stream each chunk starts. */
static bool count_selected(struct sweep *sweep, int n_threads, int64_t *positions, int64_t *total,
                           struct error *err)
{
    *total = 0;
    if (!positions)
        return sweep_serial(sweep, ENTRY_COUNT, total, err);
    if (!sweep_parallel(sweep, ENTRY_COUNT, n_threads, positions, err))
        return false;
    for (int64_t i = 0, n_chunks = sweep_n_chunks(sweep); i < n_chunks; i++) {
        int64_t n_selected = positions[i];
        positions[i] = *total;
        *total += n_selected;
    }
    return true;
}

static __attribute__((noinline)) bool run_scatter(struct sweep *sweep, char *source_data,
                                                  struct copies *copies, struct error *err)
{
    const struct launch *launch = sweep->launch;
    const struct view *source = &launch->source;
    bool needs_copy = !view_is_contiguous(source) ||
                      spans_overlap(source_data, source->span, sweep->args.operands[0].data,
                                    launch->operands[0].span);
    int n_threads = sweep_threads(sweep);
    AUTO_FREE int64_t *positions = NULL;
    if (n_threads > 1) /* failing that, one thread will do */
        positions = calloc((size_t)sweep_n_chunks(sweep), sizeof *positions);

    /* A source as long as the mask cannot fall short, which saves the counting pass. */
    int64_t n_selected = launch->n_elems;
    if ((source->n_elems < launch->n_elems || needs_copy || positions) &&
        !count_selected(sweep, n_threads, positions, &n_selected, err))
        return false;
    if (n_selected > source->n_elems)
        return fail(err, ERR_SHAPE,
                    "the mask selects %" PRId64 " elements, but the source has %" PRId64,
                    n_selected, source->n_elems);

    sweep->args.stream = source_data;
    sweep->args.limit = source->n_elems;
    sweep->args.in_place = is_the_output(sweep, launch->kept_operand);
    if (needs_copy) {
        struct view placed = *source;
        placed.data = source_data;
        sweep->args.stream = copy_view(sweep, &placed, n_selected, copies, err);
        sweep->args.limit = n_selected;
        if (!sweep->args.stream)
            return false;
    }
    int64_t position = 0;
    return positions ? sweep_parallel(sweep, ENTRY_WRITE, n_threads, positions, err)
                     : sweep_serial(sweep, ENTRY_WRITE, &position, err);
}

bool launch_run(const struct launch *launch, const struct kernel *kernel,
                const struct addresses *addresses, const struct launch_limits *limits,
                struct error *err)
{
    IN_DEFAULT_FPU_MODE;
    /* No initialisers: clearing these would take longer than a small kernel. */
    AUTO(copies_fini) struct copies copies;
    copies.n = 0;
    struct sweep sweep;
    sweep.launch = launch;
    sweep.kernel = kernel;
    sweep.limits = limits;
    if (!bind_operands(&sweep, addresses, &copies, err))
        return false;

    if (launch->sink == SINK_SCATTER)
        return run_scatter(&sweep, addresses->inputs[launch->source_input], &copies, err);
    int n_threads = sweep_threads(&sweep);
    int64_t position = 0;
    return n_threads > 1 ? sweep_parallel(&sweep, ENTRY_WRITE, n_threads, NULL, err)
                         : sweep_serial(&sweep, ENTRY_WRITE, &position, err);
}
