/* Work on the places that a mask picks, once a kernel has listed them. Its cost follows their
 * number, and not the size of the tensor, which matters when rows are long and few are picked. It
 * uses PyTorch's threads. */
#pragma once

#include "tensor.h"

/* Rows of one size, each contiguous. */
struct rows {
    char *data;
    int64_t stride_bytes, size_bytes;
};

/* The rows that a tensor's first `n_axes` axes count. False if they are not evenly spaced, or not
 * contiguous. */
bool rows_of(struct rows *rows, const struct tensor *tensor, int64_t n_axes);

/* to[i] = from[places[i]], and to[places[i]] = from[i]. */
void rows_gather(struct rows to, struct rows from, const int64_t *places, int64_t n_places);
void rows_scatter(struct rows to, struct rows from, const int64_t *places, int64_t n_places);

/* `columns` has `n_places` numbers for each axis of `layout`. The last column holds places in
 * row-major order, which this turns into coordinates. With several axes, the layout may have at
 * most MAX_UNRAVELLED elements. */
#define MAX_UNRAVELLED (INT64_C(1) << 31)
void places_unravel(int64_t *columns, int64_t n_places, const struct layout *layout);
