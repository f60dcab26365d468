#include "kernels.h"
#include "layout.h"

#include <stdio.h>

/* A bit for each axis of `x` that is reduced. None and an empty list stand for all. */
static bool read_axes(struct call *call, const struct argument *given, int64_t rank, unsigned *axes)
{
    bool is_one = given && given->kind == ARGUMENT_NUMBER;
    int64_t n = is_one ? 1 : given && given->kind == ARGUMENT_AXES ? given->axes.n : 0;
    *axes = n ? 0 : (1u << rank) - 1;
    for (int64_t i = 0; i < n; i++) {
        int64_t axis = is_one ? given->number.as.i : given->axes.each[i];
        axis += axis < 0 ? rank : 0;
        if (axis < 0 || axis >= rank || *axes >> axis & 1)
            return call_leave(call, "an axis is repeated, or is not one of the tensor's");
        *axes |= 1u << axis;
    }
    return true;
}

enum { TEXT_SIZE = 80 };

/* Such as "any(x, axis=[0,2])". */
static const char *spell(char text[TEXT_SIZE], const char *function, unsigned axes)
{
    int length = snprintf(text, TEXT_SIZE, "%s(x, axis=[", function);
    for (int axis = 0; axes; axis++, axes >>= 1)
        if (axes & 1)
            length += snprintf(text + length, TEXT_SIZE - length, axes > 1 ? "%d," : "%d])", axis);
    return text;
}

/* The override's `op` names both an operator and a function of expressions. */
static bool reduce(struct call *call, const struct argument *given, bool keeps_axes,
                   opkiln_dtype dtype)
{
    const struct tensor *x = &call->arguments[0].tensor;
    unsigned axes;
    if (!read_axes(call, given, x->layout.rank, &axes))
        return false;
    /* Only an expression takes axes, and its text is parsed at each run. */
    bool is_whole = axes == (1u << x->layout.rank) - 1;
    if (!is_whole && !call_check_size(call, 8, "along axes, it needs 8 times min_elements to gain"))
        return false;

    struct layout layout = { 0 };
    struct tensor out = { .dtype = dtype }; /* the result without its reduced axes */
    for (int axis = 0; axis < x->layout.rank; axis++) {
        bool is_reduced = axes >> axis & 1;
        if (!is_reduced)
            out.layout.shape[out.layout.rank++] = x->layout.shape[axis];
        if (!is_reduced || keeps_axes)
            layout.shape[layout.rank++] = is_reduced ? 1 : x->layout.shape[axis];
    }
    layout_make_contiguous(&layout);
    layout_make_contiguous(&out.layout);
    if (!call_allocate(call, &call->result, dtype, &layout))
        return false;
    out.data = call->result.data;

    char text[TEXT_SIZE];
    struct run run = { .inputs = { { x } }, .n_inputs = 1, .out = &out };
    if (is_whole)
        run.op = call->override->op;
    else
        run.expression = spell(text, call->override->op, axes);
    return call_run(call, &run);
}

bool kernel_any_all(struct call *call)
{
    const struct argument *axes = call->n_arguments > 1 ? &call->arguments[1] : NULL;
    if (axes && axes->kind == ARGUMENT_AXES && !axes->axes.n)
        return call_leave(call, "no axis is reduced");
    return check_is_mask(call, &call->arguments[0].tensor) &&
           reduce(call, axes, axes && call->arguments[2].number.as.i, OPKILN_BOOL);
}

bool kernel_count(struct call *call)
{
    return reduce(call, &call->arguments[1], false, OPKILN_INT64);
}

bool kernel_sum(struct call *call)
{
    const struct argument *dtype = &call->arguments[3];
    if (dtype->kind != ARGUMENT_NONE && dtype->number.as.i != torch_dtype(OPKILN_INT64))
        return call_leave(call, "the sum is not taken in int64");
    return check_is_mask(call, &call->arguments[0].tensor) &&
           reduce(call, &call->arguments[1], call->arguments[2].number.as.i, OPKILN_INT64);
}
