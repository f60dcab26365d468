#include "layout.h"

#include <string.h>

/* A layout's axes, from the innermost in memory to the outermost. */
struct order {
    int8_t axes[OPKILN_MAX_RANK];
};

static const struct order channels_last = { { 1, 3, 2, 0 } };

static struct order row_major(int64_t rank)
{
    struct order order = { 0 };
    for (int64_t i = 0; i < rank; i++)
        order.axes[i] = (int8_t)(rank - 1 - i);
    return order;
}

/* A broadcast shape may overflow, and PyTorch then refuses to allocate it. So this is unsigned. */
static void lay_in_order(struct layout *layout, struct order order)
{
    uint64_t step = 1;
    for (int64_t i = 0; i < layout->rank; i++) {
        layout->strides[order.axes[i]] = (int64_t)step;
        step *= (uint64_t)layout->shape[order.axes[i]];
    }
}

static bool lies_in_order(const struct layout *layout, struct order order)
{
    int64_t step = 1;
    for (int64_t i = 0; i < layout->rank; i++) {
        int64_t extent = layout->shape[order.axes[i]];
        if (extent != 1 && layout->strides[order.axes[i]] != step)
            return false;
        step *= extent;
    }
    return true;
}

int64_t layout_n_elems(const struct layout *layout)
{
    int64_t n = 1;
    for (int64_t axis = 0; axis < layout->rank; axis++)
        n *= layout->shape[axis];
    return n;
}

void layout_make_contiguous(struct layout *layout)
{
    lay_in_order(layout, row_major(layout->rank));
}

bool layout_is_contiguous(const struct layout *layout)
{
    return lies_in_order(layout, row_major(layout->rank));
}

bool layout_is_dense(const struct layout *layout)
{
    struct order order = { 0 };
    for (int64_t axis = 0; axis < layout->rank; axis++) {
        int64_t place = axis;
        for (; place && layout->strides[order.axes[place - 1]] > layout->strides[axis]; place--)
            order.axes[place] = order.axes[place - 1];
        order.axes[place] = (int8_t)axis;
    }
    return lies_in_order(layout, order);
}

bool layout_expand(struct layout *layout, const struct layout *like)
{
    int64_t n_added = like->rank - layout->rank;
    if (n_added < 0)
        return false;
    for (int64_t axis = like->rank - 1; axis >= 0; axis--) {
        int64_t own = axis - n_added;
        bool is_kept = own >= 0 && layout->shape[own] == like->shape[axis];
        if (!is_kept && own >= 0 && layout->shape[own] != 1)
            return false;
        layout->strides[axis] = is_kept ? layout->strides[own] : 0;
        layout->shape[axis] = like->shape[axis];
    }
    layout->rank = like->rank;
    return true;
}

/* 1 if axis `a` belongs outside axis `b`, -1 if inside, and 0 if no operand orders them. */
static int compare_axes(int a, int b, const struct layout *operands, int n_operands)
{
    for (const struct layout *each = operands; each < operands + n_operands; each++) {
        const int64_t *strides = each->strides;
        if (strides[a] && strides[b] &&
            (strides[a] != strides[b] || each->shape[a] > each->shape[b]))
            return strides[a] >= strides[b] ? 1 : -1;
    }
    return 0;
}

/* This must be an insertion sort that skips undecided pairs, to give PyTorch's order. */
static struct order sort_axes(const struct layout *operands, int n_operands)
{
    struct order order = row_major(operands->rank);
    for (int start = 1; start < operands->rank; start++) {
        int moving = start;
        for (int place = start - 1; place >= 0; place--) {
            int8_t a = order.axes[place], b = order.axes[moving];
            int verdict = compare_axes(a, b, operands, n_operands);
            if (verdict < 0)
                break;
            if (verdict > 0) {
                order.axes[place] = b;
                order.axes[moving] = a;
                moving = place;
            }
        }
    }
    return order;
}

/* PyTorch sorts no axes if all the operands have one shape and lie alike. */
static bool follow_alike(struct layout *result, const struct layout *const *operands,
                         int n_operands)
{
    size_t size = (size_t)result->rank * sizeof(int64_t);
    bool are_row_major = true, are_channels_last = result->rank == 4, are_equal = true;
    for (int i = 0; i < n_operands; i++) {
        const struct layout *each = operands[i];
        if (each->rank != result->rank || memcmp(each->shape, result->shape, size) != 0)
            return false;
        are_row_major = are_row_major && layout_is_contiguous(each);
        are_channels_last = are_channels_last && lies_in_order(each, channels_last);
        are_equal = are_equal && !memcmp(each->strides, operands[0]->strides, size);
    }
    if (are_row_major || are_channels_last)
        lay_in_order(result, are_row_major ? row_major(result->rank) : channels_last);
    else if (are_equal && layout_is_dense(operands[0]))
        memcpy(result->strides, operands[0]->strides, size);
    else
        return false;
    return true;
}

bool layout_of_result(struct layout *result, const struct layout *const *operands, int n_operands)
{
    result->rank = 0;
    for (int i = 0; i < n_operands; i++)
        if (operands[i]->rank > result->rank)
            result->rank = operands[i]->rank;
    for (int64_t back = 1; back <= result->rank; back++) {
        int64_t *extent = &result->shape[result->rank - back];
        *extent = 1;
        for (int i = 0; i < n_operands && *extent == 1; i++)
            if (back <= operands[i]->rank)
                *extent = operands[i]->shape[operands[i]->rank - back];
    }
    if (follow_alike(result, operands, n_operands))
        return true;

    struct layout expanded[MAX_OPERANDS];
    for (int i = 0; i < n_operands; i++) {
        expanded[i] = *operands[i];
        if (!layout_expand(&expanded[i], result))
            return false;
    }
    lay_in_order(result, sort_axes(expanded, n_operands));
    return true;
}
