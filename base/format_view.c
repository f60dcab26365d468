#include "base/format_view.h"

#include "base/cleanup.h"

#include <stdio.h>
#include <string.h>

static void set_block(struct view *view, int axis, int64_t block_stride)
{
    view->strides[axis] = dtype_size(view->dtype);
    view->blocked_axis = axis;
    view->block = format_c0(view->dtype);
    view->block_stride = block_stride;
}

/* `dense` has the strides of the device's axes. */
static void map_named_axes(struct view *view, const int64_t *dense)
{
    const struct format_info *info = &formats[view->format];
    int rank = view->shape.rank;
    const char *letters = rank == 4                                    ? info->logical_axes
                          : strlen(view->reshape_type) == (size_t)rank ? view->reshape_type
                                                                       : info->logical_axes + 1;
    for (int axis = 0; axis < rank; axis++) {
        const char *whole = strchr(info->device_axes, letters[axis]);
        if (view->shape.extents[axis] == 1)
            continue;
        if (whole)
            view->strides[axis] = dense[whole - info->device_axes];
        else
            set_block(view, axis, dense[strchr(info->device_axes, '1') - info->device_axes]);
    }
}

/* (..., M, K) lies as (..., K1, M1, 16, C0), where the two middle axes are one plain run of rows.
 */
static void map_fractal_axes(struct view *view, const int64_t *dense)
{
    int m = view->shape.rank - 2, k = m + 1;
    for (int axis = 0; axis <= m; axis++)
        view->strides[axis] = view->shape.extents[axis] == 1 ? 0 : dense[axis == m ? m + 2 : axis];
    if (view->shape.extents[k] > 1)
        set_block(view, k, dense[m]);
}

static bool find_device_shape(const struct view *view, struct shape *device, struct error *err)
{
    return format_pad(view->format, &view->shape, view->reshape_type, device, err) &&
           format_device_shape(view->format, format_c0(view->dtype), device, device, err);
}

void view_device_shape(const struct view *view, struct shape *device)
{
    struct error found_before;
    find_device_shape(view, device, &found_before);
}

bool format_check_runnable(int format, struct error *err)
{
    if (format < 0 || format >= N_FORMATS)
        return fail(err, ERR_ARGUMENT, "%d is not a format", format);
    return format_is_runnable(format) ||
           fail(err, ERR_ARGUMENT,
                "no kernel runs on %s; they run on ND, NCHW, NHWC, HWCN, NC1HWC0 and FRACTAL_NZ",
                formats[format].name);
}

NOT_INLINED bool view_set_format(struct view *view, int format, const char *reshape_type,
                                 struct error *err)
{
    if (!format_check_runnable(format, err))
        return false;
    view->format = format;
    if (!view_is_formatted(view))
        return true;
    /* One that is too long for the buffer is too long for any shape, and is passed over alike. */
    snprintf(view->reshape_type, sizeof view->reshape_type, "%s", reshape_type ? reshape_type : "");

    struct shape device;
    struct view memory;
    if (!find_device_shape(view, &device, err) ||
        !view_init(&memory, view->dtype, device.rank, device.extents, NULL, err))
        return false;
    view->span = memory.span;
    if (view->n_elems && format != FORMAT_FRACTAL_NZ)
        map_named_axes(view, memory.strides);
    else if (view->n_elems && view->shape.rank >= 2) {
        memory.strides[view->shape.rank] = format_c0(view->dtype) * dtype_size(view->dtype);
        map_fractal_axes(view, memory.strides);
    }
    return true;
}

NOT_INLINED bool view_state_format(struct view *view, int format, bool has_strides,
                                   const char *stated, const char *recorded, struct error *err)
{
    bool is_stated = stated && *stated, is_recorded = recorded && *recorded;
    if (has_strides && !format_is_plain(format))
        return fail(err, ERR_ARGUMENT, "a tensor has strides or a format, not both");
    if (is_stated && is_recorded && strcmp(stated, recorded) != 0)
        return fail(err, ERR_ARGUMENT, "its reshape_type is '%.16s', but the record's is '%.16s'",
                    stated, recorded);
    return view_set_format(view, format, is_stated ? stated : recorded, err);
}

/* A row is a multiple of 16 bytes, and masking them beats a memset of a few. */
static void clear_row_ends(char *rows, int64_t n_rows, int row_bytes, int n_used)
{
    typedef uint8_t piece __attribute__((vector_size(16), aligned(1), may_alias));
    for (int at = n_used / 16 * 16; at < row_bytes; at += 16) {
        piece keep;
        for (int i = 0; i < 16; i++)
            keep[i] = at + i < n_used ? 0xff : 0;
        for (int64_t row = 0; row < n_rows; row++)
            *(piece *)(rows + row * row_bytes + at) &= keep;
    }
}

bool view_find_padding(const struct view *view, struct padding *padding)
{
    struct shape padded, device;
    struct error found_before;
    bool is_fractal = view->format == FORMAT_FRACTAL_NZ && view->shape.rank >= 2;
    if (view->span.high == view_dense_bytes(view))
        return false;
    format_pad(view->format, &view->shape, view->reshape_type, &padded, &found_before);
    view_device_shape(view, &device);

    const int64_t *tail = device.extents + device.rank - 4;
    int size = dtype_size(view->dtype), c0 = (int)tail[3];
    int n_last_lanes = (int)(padded.extents[is_fractal ? padded.rank - 1 : 1] % c0);
    padding->n_blocks = tail[0];
    padding->n_rows = tail[1] * tail[2];
    padding->n_used_rows = is_fractal ? padded.extents[padded.rank - 2] : padding->n_rows;
    padding->row_bytes = c0 * size;
    padding->n_used_bytes = (n_last_lanes ?: c0) * size;
    padding->n_outer = view->span.high / (padding->n_blocks * padding->n_rows * padding->row_bytes);
    return true;
}

void view_clear_padding(const struct view *view, char *data)
{
    struct padding p;
    if (!view_find_padding(view, &p))
        return;
    for (int64_t block = 0; block < p.n_outer * p.n_blocks;
         block++, data += p.n_rows * p.row_bytes) {
        memset(data + p.n_used_rows * p.row_bytes, 0,
               (size_t)((p.n_rows - p.n_used_rows) * p.row_bytes));
        if (p.n_used_bytes < p.row_bytes && block % p.n_blocks == p.n_blocks - 1)
            clear_row_ends(data, p.n_used_rows, p.row_bytes, p.n_used_bytes);
    }
}
