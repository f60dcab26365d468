#include "runtime/cpu/staging.h"

#include "base/cleanup.h"
#include "runtime/cpu/slab.h"

enum {
    BUFFER_BYTES = 16 << 10, /* half of an L1 cache, on the stack */
    MAX_STAGED_BYTES = 32,   /* of one element of each staged operand */
    MAX_SLAB_ELEMS = 4096,
    MIN_BOX_ELEMS = 512,
    /* From these lengths on, a row fills registers by itself. */
    LONG_REPEATED_ROW = 64,
    LONG_SPREAD_ROW = 16,
    MIN_TILE_EXTENT = 16,
    MAX_TILED_COLS = 1 << 16, /* since a chunk has MAX_TILE_ROWS whole rows */
    MIN_BAND_ROWS = 16,
    BAND_BYTES = 640 << 10,   /* that a second cache holds */
    MAX_BAND_BYTES = 4 << 20, /* for rows so long that the fewest take more */
    LINE_BYTES = 64,
};

/* Choosing */

static int staged_bytes(const struct staging *staging, const struct plan *plan)
{
    int n = 0;
    for (int i = 0; i < plan->axes.n_operands; i++)
        n += staging_has(staging, i) * dtype_size(plan->operands[i].dtype);
    return n;
}

/* Short rows become one long row, if all that keeps them apart is inputs that broadcast. */
static bool choose_rows(const struct plan *plan, struct staging *staging)
{
    const struct axes *axes = &plan->axes;
    int64_t n_cols = axes->extents[0];
    if (n_cols >= LONG_REPEATED_ROW || n_cols * axes->extents[1] < MIN_BOX_ELEMS)
        return false;
    *staging = (struct staging){ STAGING_ROWS };
    for (int i = 0; i < axes->n_operands; i++) {
        const int64_t *strides = axes->strides[i];
        if (strides[1] == strides[0] * n_cols)
            continue;
        if (i < plan->n_outputs ||
            !(strides[1] == 0 || (strides[0] == 0 && n_cols < LONG_SPREAD_ROW)))
            return false;
        staging->operands |= 1U << i;
    }
    return true;
}

/* The operands from `first` on that lie along an axis and not along the rows, a bit for each. */
static uint32_t transposed_along(const struct plan *plan, int first, int axis)
{
    const struct axes *axes = &plan->axes;
    uint32_t found = 0;
    for (int i = first; i < axes->n_operands; i++) {
        int64_t size = dtype_size(plan->operands[i].dtype);
        if (axes->strides[i][axis] == size && llabs(axes->strides[i][0]) > size)
            found |= 1U << i;
    }
    return axes->extents[axis] >= MIN_TILE_EXTENT ? found : 0;
}

/* Returns the innermost axis along which an input lies, or 0. */
static int choose_tiles(const struct plan *plan, struct staging *staging)
{
    int64_t n_cols = plan->axes.extents[0];
    if (plan->keeps_order || n_cols < MIN_TILE_EXTENT || n_cols > MAX_TILED_COLS)
        return 0;
    for (int axis = 1; axis < plan->axes.rank; axis++) {
        *staging = (struct staging){ STAGING_TILES, transposed_along(plan, plan->n_outputs, axis) };
        if (staging->operands)
            return axis;
    }
    return 0;
}

/* An odd number of cache lines, so that a column of the band does not crowd one set of a cache. */
static int64_t band_stride(const struct plan *plan, int operand)
{
    int64_t n_bytes = plan->axes.extents[0] * dtype_size(plan->operands[operand].dtype);
    return (div_ceil(n_bytes, LINE_BYTES) | 1) * LINE_BYTES;
}

/* A sequence must be used in row-major order, so no tile may end before its rows do. */
static bool choose_bands(const struct plan *plan, struct staging *staging)
{
    int64_t n_cols = plan->axes.extents[0], row_bytes = 0;
    if (plan_sink(plan)->sequence == SEQUENCE_NONE || n_cols < MIN_TILE_EXTENT ||
        n_cols > MAX_TILED_COLS)
        return false;
    *staging =
        (struct staging){ STAGING_BANDS, transposed_along(plan, 0, 1), .band_rows = MAX_TILE_ROWS };
    for (int i = 0; i < plan->axes.n_operands; i++) {
        row_bytes += staging_has(staging, i) * band_stride(plan, i);
        if (i >= plan->n_outputs &&
            node_needs(plan->nodes, plan->outputs[0].mask, plan->operands[i].node))
            staging->counted |= staging->operands & 1U << i;
    }
    while (staging->band_rows > MIN_BAND_ROWS && staging->band_rows * row_bytes > BAND_BYTES)
        staging->band_rows /= 2;
    staging->band_bytes = staging->band_rows * row_bytes + LINE_BYTES;
    return staging->operands && staging->band_bytes <= MAX_BAND_BYTES;
}

int staging_choose(const struct plan *plan, struct staging *staging)
{
    int axis =
        choose_rows(plan, staging) || choose_bands(plan, staging) ? 1 : choose_tiles(plan, staging);
    if (axis && staged_bytes(staging, plan) <= MAX_STAGED_BYTES)
        return axis;
    *staging = (struct staging){ STAGING_NONE };
    return 1;
}

/* Running */

struct stage {
    const struct staging *staging;
    const struct plan *plan;
    const struct kernel_args *box;
    struct kernel_args args;
    int64_t n_elems; /* that each operand has room for */
    _Alignas(64) char bytes[BUFFER_BYTES + MAX_OPERANDS * 64];
};

/* Aims the kernel at a part of the box. A repeated row is in its buffer from the first part on. */
static void stage_part(struct stage *stage, int64_t row, int64_t col, int64_t n_rows,
                       int64_t n_cols)
{
    char *buffer = stage->bytes;
    for (int i = 0; i < stage->plan->axes.n_operands; i++) {
        const struct kernel_operand *whole = &stage->box->operands[i];
        struct kernel_operand *part = &stage->args.operands[i];
        part->offset = whole->offset + row * whole->row_stride + col * whole->col_stride;
        if (!staging_has(stage->staging, i))
            continue;
        int size = dtype_size(stage->plan->operands[i].dtype);
        if (whole->row_stride || row == 0)
            slab_copy(&(struct slab){ whole->data + part->offset, whole->row_stride,
                                      whole->col_stride, n_rows, n_cols, buffer, n_cols * size },
                      size);
        *part = (struct kernel_operand){ buffer, 0, n_cols * size, size };
        buffer += stage->n_elems * size + 64;
    }
}

NOT_INLINED int64_t staging_run(const struct staging *staging, const struct plan *plan,
                                kernel_entry *entry, const struct kernel_args *box,
                                atomic_bool *has_answer)
{
    struct stage stage; /* no initialiser, which would clear the buffer */
    stage.staging = staging;
    stage.plan = plan;
    stage.box = box;
    stage.args = *box;
    stage.n_elems =
        min_i64(BUFFER_BYTES / max_i64(staged_bytes(staging, plan), 1), MAX_SLAB_ELEMS) & -64;

    bool is_tiled = staging->kind == STAGING_TILES;
    int64_t height = stage.n_elems / box->n_cols, width = box->n_cols;
    if (is_tiled) {
        height = stage.n_elems >= MAX_SLAB_ELEMS && staged_bytes(staging, plan) <= 2 ? MAX_TILE_ROWS
                                                                                     : 16;
        width = stage.n_elems / height & -32;
    } else if (height > 64) {
        height &= -64; /* so that only the last slab has a tail */
    }
    for (int64_t row = 0; row < box->n_rows; row += height) {
        for (int64_t col = 0; col < box->n_cols; col += width) {
            int64_t n_rows = min_i64(height, box->n_rows - row),
                    n_cols = min_i64(width, box->n_cols - col);
            stage_part(&stage, row, col, n_rows, n_cols);
            stage.args.n_rows = is_tiled ? n_rows : 1;
            stage.args.n_cols = is_tiled ? n_cols : n_rows * n_cols;
            stage.args.first_index = box->first_index + row * box->n_cols;
            stage.args.position = entry(&stage.args);
            if (has_answer && stage.args.position > box->position)
                *has_answer = true;
            if (has_answer && *has_answer)
                return stage.args.position;
        }
    }
    return stage.args.position;
}

NOT_INLINED int64_t staging_run_bands(const struct staging *staging, const struct plan *plan,
                                      enum entry entry, kernel_entry *code,
                                      const struct kernel_args *box, char *bands)
{
    uint32_t needed = entry == ENTRY_COUNT ? staging->counted : staging->operands;
    bool writes_back = needed & 1;
    struct kernel_args args = *box;
    args.in_place &= !writes_back;
    for (int64_t row = 0; row < box->n_rows; row += args.n_rows) {
        args.n_rows = min_i64(staging->band_rows, box->n_rows - row);
        args.first_index = box->first_index + row * box->n_cols;
        char *buffer = bands + -(uintptr_t)bands % LINE_BYTES;
        for (int i = 0; i < plan->axes.n_operands; i++) {
            const struct kernel_operand *whole = &box->operands[i];
            args.operands[i].offset = whole->offset + row * whole->row_stride;
            if (!(needed >> i & 1))
                continue;
            int size = dtype_size(plan->operands[i].dtype);
            int64_t stride = band_stride(plan, i);
            if (i >= plan->n_outputs)
                slab_transpose(&(struct slab){ whole->data + args.operands[i].offset,
                                               whole->row_stride, whole->col_stride, args.n_rows,
                                               args.n_cols, buffer, stride },
                               size);
            args.operands[i] = (struct kernel_operand){ buffer, 0, stride, size };
            buffer += staging->band_rows * stride;
        }
        args.position = code(&args);
        if (!writes_back)
            continue;
        const struct kernel_operand *band = &args.operands[0], *out = &box->operands[0];
        slab_transpose(&(struct slab){ band->data, band->col_stride, band->row_stride, args.n_cols,
                                       args.n_rows, out->data + out->offset + row * out->row_stride,
                                       out->col_stride },
                       (int)band->col_stride);
    }
    return args.position;
}
