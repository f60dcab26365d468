/* Copies that put the elements of a few rows side by side. Any thread. */
#pragma once

#include <stdint.h>

/* Rows and columns of a tensor, and the contiguous rows that they go to. Strides are in bytes. */
struct slab {
    const char *from;
    int64_t row_stride, col_stride;
    int64_t n_rows, n_cols;
    char *to;
    int64_t to_stride;
};

/* Takes elements of `size` bytes. Where a stride of the tensor is 0, the rows that they go to must
 * have no gaps, and up to 32 bytes past the last may be written. */
void slab_copy(const struct slab *slab, int size);

/* The same for any tensor, and it writes only the elements. It is quick if the tensor is contiguous
 * down its columns. */
void slab_transpose(const struct slab *slab, int size);
