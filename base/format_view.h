/* Views of tensors in the formats that kernels run on. Any thread; nothing here allocates. */
#pragma once

#include "base/format.h"

static inline bool format_is_runnable(int format)
{
    return format >= FORMAT_ND && format <= FORMAT_FRACTAL_NZ;
}

/* The same, with a message. */
bool format_check_runnable(int format, struct error *err);

static inline bool view_is_formatted(const struct view *view)
{
    return !format_is_plain(view->format);
}

/* Lays a fresh, row-major view out in a format. Its shape stays the logical one, and its span grows
 * to take in the padding. `reshape_type` may be NULL. */
bool view_set_format(struct view *view, int format, const char *reshape_type, struct error *err);

/* The same for a tensor that a caller describes, where `stated` is its own reshape_type and
 * `recorded` its operand's in the record. Either may be NULL or empty. */
bool view_state_format(struct view *view, int format, bool has_strides, const char *stated,
                       const char *recorded, struct error *err);

/* The shape of its memory. */
void view_device_shape(const struct view *view, struct shape *device);

/* The bytes that carry it between processes: its elements in order, or all of its memory if it is
 * formatted. */
static inline int64_t view_stored_bytes(const struct view *view)
{
    return view_is_formatted(view) ? view->span.high : view_dense_bytes(view);
}

/* The slots of a formatted view that hold no element. Both blocked formats are (outer, blocks,
 * rows, C0). The last block's rows end in padding, and in FRACTAL_NZ so does each block. */
struct padding {
    int64_t n_outer, n_blocks;
    int64_t n_rows, n_used_rows; /* of each block */
    int row_bytes;
    int n_used_bytes; /* of each row of the last block */
};

/* False if there are none. */
bool view_find_padding(const struct view *view, struct padding *padding);

/* Zeroes the slots of a formatted view at `data` that hold no element. */
void view_clear_padding(const struct view *view, char *data);
