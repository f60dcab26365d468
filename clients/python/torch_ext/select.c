#include "kernels.h"
#include "layout.h"
#include "rows.h"

#include <string.h>

static struct layout flat_layout(int64_t n_elems)
{
    return (struct layout){ 1, { n_elems }, { 1 } };
}

/* Runs MaskedSelect or NonZero into room for just `count` elements. */
static bool compress(struct call *call, struct run run, const struct tensor *out, int64_t count)
{
    int64_t found = 0;
    run.out = out;
    run.count = &found;
    return !count || (call_run(call, &run) &&
                      (found == count || call_leave(call, "the mask changed during the call")));
}

/* Counting first costs a pass, but the storage then fits exactly, as serializers expect. */
static bool select_elements(struct call *call, struct tensor *selected, const struct tensor *x,
                            const struct tensor *mask)
{
    int64_t count;
    struct run run = { "MaskedSelect", .inputs = { { x }, { mask } }, 2, .count = &count };
    if (!call_run(call, &run))
        return false;
    struct layout layout = flat_layout(count);
    return call_allocate(call, selected, x->dtype, &layout) && compress(call, run, selected, count);
}

static bool scatter_elements(struct call *call, const struct tensor *mask,
                             const struct tensor *source)
{
    const struct tensor *x = call->out;
    struct run run = { "MaskedScatter", .inputs = { { x }, { mask }, { source } }, 3, .out = x };
    return call_run(call, &run);
}

static bool count_nonzero(struct call *call, const struct tensor *x, int64_t *count)
{
    struct tensor out = { .dtype = OPKILN_INT64, .data = (char *)count };
    return call_run(call, &(struct run){ "Count", .inputs = { { x } }, 1, .out = &out });
}

/* Lists the place of each of the `count` elements that are not zero, in row-major order. */
static bool find_places(struct call *call, const struct tensor *x, int64_t *places, int64_t count)
{
    AUTO_TENSOR struct tensor copy = { 0 };
    struct rows elements;
    if (!rows_of(&elements, x, x->layout.rank)) {
        struct layout layout = x->layout;
        layout_make_contiguous(&layout);
        struct run run = { "NotEqual", .inputs = { { x }, { .number = opkiln_bool(false) } }, 2,
                           .out = &copy };
        if (!call_allocate(call, &copy, OPKILN_BOOL, &layout) || !call_run(call, &run))
            return false;
        x = &copy;
        elements = (struct rows){ copy.data, 1, 1 };
    }
    struct tensor flat = { .dtype = x->dtype, .data = x->data };
    flat.layout = flat_layout(layout_n_elems(&x->layout));
    flat.layout.strides[0] = elements.stride_bytes / elements.size_bytes;
    struct tensor out = { .dtype = OPKILN_INT64,
                          .data = (char *)places,
                          .layout = { 2, { count, 1 }, { 1, 1 } } };
    return compress(call, (struct run){ "NonZero", .inputs = { { &flat } }, 1 }, &out, count);
}

bool kernel_select(struct call *call)
{
    const struct tensor *x = &call->arguments[0].tensor, *mask = &call->arguments[1].tensor;
    return check_is_mask(call, mask) && select_elements(call, &call->result, x, mask);
}

bool kernel_scatter(struct call *call)
{
    const struct tensor *mask = &call->arguments[1].tensor, *source = &call->arguments[2].tensor;
    return check_is_mask(call, mask) && call_check_apart(call, mask) &&
           call_check_apart(call, source) && scatter_elements(call, mask, source);
}

bool kernel_nonzero(struct call *call)
{
    const struct tensor *x = &call->arguments[0].tensor;
    int64_t rank = x->layout.rank, count;
    if (!rank || (rank > 1 && layout_n_elems(&x->layout) > MAX_UNRAVELLED))
        return call_leave(call, "the tensor has no axes, or several and over 2^31 elements");
    if (!count_nonzero(call, x, &count))
        return false;
    /* PyTorch keeps each axis's coordinates together. */
    struct layout layout = { 2, { count, rank }, { 1, count } };
    if (!call_allocate(call, &call->result, OPKILN_INT64, &layout))
        return false;
    if (!count)
        return true;
    int64_t *columns = (int64_t *)call->result.data;
    if (!find_places(call, x, columns + (rank - 1) * count, count))
        return false;
    places_unravel(columns, count, &x->layout);
    return true;
}

/* x[mask], where the mask has the shape of the first axes of `x`. */
struct picking {
    const struct tensor *x, *mask;
    bool picks_rows;
    struct rows rows;     /* of `x` */
    struct layout layout; /* of what is picked; the first extent is the count */
    struct tensor places; /* of the rows that are picked */
};

static void picking_fini(struct picking *picking)
{
    tensor_fini(&picking->places);
}

#define AUTO_PICKING __attribute__((cleanup(picking_fini)))

static bool picking_init(struct call *call, struct picking *picking)
{
    picking->places.handle = NULL;
    if (call->arguments[1].kind != ARGUMENT_TENSOR)
        return call_leave(call, "there is no index");
    const struct tensor *x = picking->x = &call->arguments[0].tensor;
    const struct tensor *mask = picking->mask = &call->arguments[1].tensor;
    int64_t n_axes = mask->layout.rank;
    picking->picks_rows = n_axes < x->layout.rank;
    if (!check_is_mask(call, mask))
        return false;
    if (!n_axes || n_axes > x->layout.rank ||
        memcmp(mask->layout.shape, x->layout.shape, (size_t)n_axes * sizeof(int64_t)) != 0)
        return call_leave(call, "the mask does not have the shape of the tensor's first axes");
    return !picking->picks_rows || rows_of(&picking->rows, x, n_axes) ||
           call_leave(call, "the rows are not contiguous, or not evenly spaced");
}

/* Finds the layout, and for rows their places. */
static bool picking_count(struct call *call, struct picking *picking)
{
    const struct layout *whole = &picking->x->layout;
    struct layout *layout = &picking->layout;
    int64_t count;
    if (!count_nonzero(call, picking->mask, &count))
        return false;
    struct layout of_places = *layout = flat_layout(count);
    for (int64_t axis = picking->mask->layout.rank; axis < whole->rank; axis++)
        layout->shape[layout->rank++] = whole->shape[axis];
    layout_make_contiguous(layout);
    return !picking->picks_rows ||
           (call_allocate(call, &picking->places, OPKILN_INT64, &of_places) &&
            find_places(call, picking->mask, (int64_t *)picking->places.data, count));
}

static bool pick(struct call *call, const struct picking *picking, struct tensor *picked)
{
    int64_t count = picking->layout.shape[0];
    if (!count && picking->picks_rows)
        return call_leave(call, "no row is picked, and PyTorch has its own strides for that");
    if (!call_allocate(call, picked, picking->x->dtype, &picking->layout))
        return false;
    if (!picking->picks_rows) {
        struct run run = { "MaskedSelect", .inputs = { { picking->x }, { picking->mask } }, 2 };
        return compress(call, run, picked, count);
    }
    struct rows to = { picked->data, picking->rows.size_bytes, picking->rows.size_bytes };
    rows_gather(to, picking->rows, (const int64_t *)picking->places.data, count);
    return true;
}

/* `values` has the shape of what is picked. */
static bool put(struct call *call, const struct picking *picking, const struct tensor *values)
{
    struct rows from;
    if (!picking->picks_rows)
        return scatter_elements(call, picking->mask, values);
    if (!rows_of(&from, values, 1))
        return call_leave(call, "the rows of the values are not contiguous");
    rows_scatter(picking->rows, from, (const int64_t *)picking->places.data,
                 picking->layout.shape[0]);
    return true;
}

/* The result's strides follow those of a row, even along an axis of one element. */
static bool check_row_strides(struct call *call, const struct picking *picking)
{
    const struct layout *given = &picking->x->layout;
    struct layout usual = *given;
    layout_make_contiguous(&usual);
    for (int64_t axis = picking->mask->layout.rank; axis < given->rank; axis++)
        if (given->strides[axis] != usual.strides[axis])
            return call_leave(call, "the rows do not have row-major strides");
    return true;
}

bool kernel_index(struct call *call)
{
    AUTO_PICKING struct picking picking;
    return picking_init(call, &picking) && check_row_strides(call, &picking) &&
           picking_count(call, &picking) && pick(call, &picking, &call->result);
}

/* A mask picks no place twice, so to accumulate is to pick, add and put back. */
static bool accumulate(struct call *call, const struct picking *picking,
                       const struct tensor *values)
{
    AUTO_TENSOR struct tensor sum = { 0 };
    struct run add = { .expression = "x + y", .inputs = { { &sum }, { values } }, 2, .out = &sum };
    return pick(call, picking, &sum) && call_run(call, &add) && put(call, picking, &sum);
}

bool kernel_index_put(struct call *call)
{
    AUTO_PICKING struct picking picking;
    if (!picking_init(call, &picking))
        return false;
    struct tensor values = call->arguments[2].tensor;
    bool accumulates = call->arguments[3].number.as.i;
    if (!accumulates && layout_n_elems(&values.layout) == 1)
        return call_leave(call, "PyTorch makes it a call of masked_fill_, which opkiln may take");
    if (values.dtype != call->out->dtype)
        return call_leave(call, "the values have another dtype than the tensor");
    if (picking.picks_rows && picking.rows.stride_bytes < picking.rows.size_bytes)
        return call_leave(call, "the tensor's rows overlap");
    if (!call_check_apart(call, picking.mask) || !call_check_apart(call, &values) ||
        !picking_count(call, &picking))
        return false;
    if (!picking.layout.shape[0] || !layout_expand(&values.layout, &picking.layout))
        return call_leave(call, "the mask picks nothing, or the values do not broadcast to that");
    return (accumulates ? accumulate : put)(call, &picking, &values);
}
