/* The padding of tensors in device formats. Any thread; nothing here allocates. */
#pragma once

#include "base/format_view.h"

/* The slots of a formatted view that hold no element, as a few grids of equal gaps. */
enum { MAX_PADDING_GRIDS = 2 };

struct padding {
    int n_grids;
    struct gaps {
        int64_t offset;     /* of the first, in bytes */
        int64_t n_bytes;    /* of each */
        int64_t extents[2]; /* the outer axis first */
        int64_t strides[2];
    } grids[MAX_PADDING_GRIDS];
};

/* False if there are none. The copy that stands for a view with groups has none. */
bool view_find_padding(const struct view *view, struct padding *padding);

/* Zeroes the slots of a formatted view at `data` that hold no element. */
void view_clear_padding(const struct view *view, char *data);

/* Zeroes the last `n_bytes` of each of several blocks, from where the first one's padding starts.
 */
void clear_row_ends(char *first_gap, int64_t n_bytes, int64_t n_rows, int64_t stride);
