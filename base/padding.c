#include "base/padding.h"

#include "base/cleanup.h"

#include <string.h>

/* Every format with blocks lies as (outer, blocks, middle, rows, lanes), and a row has C0 lanes.
 * The rows of a fractal are padded, and those of a diagonal are as many as the lanes. */
struct blocking {
    int64_t n_outer, n_blocks, n_middle, n_rows;
    int64_t n_used_rows;
    int64_t n_channels; /* the logical extent that is cut into blocks */
    bool is_diagonal;
};

static int64_t product(const int64_t *first, const int64_t *end)
{
    int64_t result = 1;
    while (first < end)
        result *= *first++;
    return result;
}

static struct blocking fractal_nz_blocking(const struct view *view)
{
    struct shape device;
    view_device_shape(view, &device);
    const int64_t *k1 = device.extents + device.rank - 4,
                  *m = view->shape.extents + view->shape.rank - 2;
    return (struct blocking){ product(device.extents, k1), *k1, 1, k1[1] * CUBE, m[0], m[1] };
}

static struct blocking named_blocking(const struct view *view)
{
    const char *letters = formats[view->format].device_axes;
    struct shape padded = view_padded_shape(view),
                 axes = format_axes_shape(view->format, format_c0(view->dtype), &padded);
    const int64_t *c1 = axes.extents + (strchr(letters, '1') - letters),
                  *lanes = axes.extents + axes.rank - 1;
    bool is_fractal = strchr(letters, 'n'), is_diagonal = strstr(letters, "00");
    const int64_t *rows = lanes - (is_fractal ? 2 : is_diagonal);
    int64_t n_rows = product(rows, lanes);
    return (struct blocking){ .n_outer = product(axes.extents, c1),
                              .n_blocks = *c1,
                              .n_middle = product(c1 + 1, rows),
                              .n_rows = n_rows,
                              .n_used_rows = is_fractal ? padded.extents[0] : n_rows,
                              .n_channels = padded.extents[1],
                              .is_diagonal = is_diagonal };
}

static void add_gaps(struct padding *padding, struct gaps gaps)
{
    if (gaps.n_bytes)
        padding->grids[padding->n_grids++] = gaps;
}

/* Each tile of rows and lanes has some gaps. Those of the last block also lack channels. */
bool view_find_padding(const struct view *view, struct padding *padding)
{
    padding->n_grids = 0;
    if (view->span.high == view_dense_bytes(view) || view_has_groups(view))
        return false;
    struct blocking b =
        view->format == FORMAT_FRACTAL_NZ ? fractal_nz_blocking(view) : named_blocking(view);
    int64_t size = dtype_size(view->dtype), c0 = format_c0(view->dtype), row = c0 * size;
    int64_t tile = b.n_rows * row, block = b.n_middle * tile, outer = b.n_blocks * block;
    int64_t n_tiles = view->span.high / tile, last_block = outer - block;
    int64_t n_last_lanes = b.n_channels % c0 ?: c0;
    if (b.is_diagonal) {
        int64_t used = min_i64(n_last_lanes * (row + size), tile);
        add_gaps(padding, (struct gaps){ size, row, { n_tiles, c0 - 1 }, { tile, row + size } });
        add_gaps(padding,
                 (struct gaps){
                     last_block + used, tile - used, { b.n_outer, b.n_middle }, { outer, tile } });
    } else {
        int64_t used = b.n_used_rows * row, used_of_row = n_last_lanes * size;
        add_gaps(padding, (struct gaps){ used, tile - used, { 1, n_tiles }, { 0, tile } });
        add_gaps(padding, (struct gaps){ last_block + used_of_row,
                                         row - used_of_row,
                                         { b.n_outer, b.n_middle * b.n_rows },
                                         { outer, row } });
    }
    return true;
}

enum { PIECE_BYTES = 16 };

/* Masking the piece in which a row's elements end beats a memset of so few bytes. */
void clear_row_ends(char *first_gap, int64_t n_bytes, int64_t n_rows, int64_t stride)
{
    typedef uint8_t piece __attribute__((vector_size(PIECE_BYTES), aligned(1), may_alias));
    int64_t n_masked = n_bytes % PIECE_BYTES, n_whole = n_bytes / PIECE_BYTES;
    static const uint64_t ones_then_zeros[] = { UINT64_MAX, UINT64_MAX, 0, 0 };
    piece keep = *(const piece *)((const char *)ones_then_zeros + n_masked);
    int64_t n_masked_rows = n_masked ? n_rows : 0;
#pragma GCC unroll 4
    for (int64_t row = 0; row < n_masked_rows; row++)
        *(piece *)(first_gap + row * stride + n_masked - PIECE_BYTES) &= keep;
    for (int64_t k = 0; k < n_whole; k++)
#pragma GCC unroll 4
        for (int64_t row = 0; row < n_rows; row++)
            *(piece *)(first_gap + row * stride + n_masked + k * PIECE_BYTES) = (piece){ 0 };
}

void view_clear_padding(const struct view *view, char *data)
{
    struct padding padding;
    view_find_padding(view, &padding);
    int64_t row_bytes = (int64_t)format_c0(view->dtype) * dtype_size(view->dtype);
    for (const struct gaps *gaps = padding.grids; gaps < padding.grids + padding.n_grids; gaps++) {
        for (int64_t outer = 0; outer < gaps->extents[0]; outer++) {
            char *first = data + gaps->offset + outer * gaps->strides[0];
            if (gaps->strides[1] == row_bytes)
                clear_row_ends(first, gaps->n_bytes, gaps->extents[1], row_bytes);
            else
                for (int64_t i = 0; i < gaps->extents[1]; i++)
                    memset(first + i * gaps->strides[1], 0, (size_t)gaps->n_bytes);
        }
    }
}
