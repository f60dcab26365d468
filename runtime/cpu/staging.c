#include "runtime/cpu/staging.h"

#include "base/cleanup.h"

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
    VECTOR_BYTES = 16,        /* that every CPU has; also the most that a copy writes too far */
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

/* The inputs that lie along an axis and not along the rows, a bit for each. */
static uint32_t transposed_along(const struct plan *plan, int axis)
{
    const struct axes *axes = &plan->axes;
    uint32_t found = 0;
    for (int i = plan->n_outputs; i < axes->n_operands; i++) {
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
        *staging = (struct staging){ STAGING_TILES, transposed_along(plan, axis) };
        if (staging->operands)
            return axis;
    }
    return 0;
}

int staging_choose(const struct plan *plan, struct staging *staging)
{
    int axis = choose_rows(plan, staging) ? 1 : choose_tiles(plan, staging);
    if (axis && staged_bytes(staging, plan) <= MAX_STAGED_BYTES)
        return axis;
    *staging = (struct staging){ STAGING_NONE };
    return 1;
}

/* Copying. Each of these is inlined once for each `size`. */

#define SPECIALISED static inline __attribute__((always_inline))

typedef uint8_t vector_8 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t vector_16 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vector_32 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t vector_64 __attribute__((vector_size(VECTOR_BYTES)));

/* Rows and columns of an input, and the dense rows that they go to. */
struct slab {
    const char *from;
    int64_t row_stride, col_stride;
    int64_t n_rows, n_cols;
    char *to;
};

SPECIALISED void copy_elements(const struct slab *slab, int size, int64_t first_row, int64_t n_rows,
                               int64_t first_col)
{
    for (int64_t col = first_col; col < slab->n_cols; col++)
        for (int64_t row = first_row; row < first_row + n_rows; row++)
            memcpy(slab->to + (row * slab->n_cols + col) * size,
                   slab->from + row * slab->row_stride + col * slab->col_stride, (size_t)size);
}

SPECIALISED void repeat_row(const struct slab *slab, int size)
{
    copy_elements(slab, size, 0, 1, 0);
    int64_t n_bytes = slab->n_rows * slab->n_cols * size;
    for (int64_t done = slab->n_cols * size; done < n_bytes; done *= 2)
        memcpy(slab->to + done, slab->to, (size_t)min_i64(done, n_bytes - done));
}

/* What one row writes too much, the next overwrites. */
SPECIALISED void spread_column(struct slab slab, int size, int n_words)
{
#pragma GCC unroll 4
    for (int64_t row = 0; row < slab.n_rows; row++) {
        uint64_t word = 0;
        memcpy(&word, slab.from + row * slab.row_stride, (size_t)size);
        word *= UINT64_MAX / (UINT64_MAX >> (64 - 8 * size));
        vector_64 words = { word, word };
        char *to = slab.to + row * slab.n_cols * size;
        if (n_words == 1)
            memcpy(to, &word, sizeof word);
        for (int k = 0; n_words > 1 && k < n_words; k += 2)
            memcpy(to + k * sizeof word, &words, sizeof words);
    }
}

#define SHUFFLE(type, ...) (vector_8) __builtin_shufflevector((type)a, (type)b, __VA_ARGS__)

/* The elements of `a` and `b` in turn. */
SPECIALISED void zip(vector_8 a, vector_8 b, int size, vector_8 *zipped)
{
    if (size == 1) {
        zipped[0] = SHUFFLE(vector_8, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        zipped[1] = SHUFFLE(vector_8, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    } else if (size == 2) {
        zipped[0] = SHUFFLE(vector_16, 0, 8, 1, 9, 2, 10, 3, 11);
        zipped[1] = SHUFFLE(vector_16, 4, 12, 5, 13, 6, 14, 7, 15);
    } else if (size == 4) {
        zipped[0] = SHUFFLE(vector_32, 0, 4, 1, 5);
        zipped[1] = SHUFFLE(vector_32, 2, 6, 3, 7);
    } else {
        zipped[0] = SHUFFLE(vector_64, 0, 2);
        zipped[1] = SHUFFLE(vector_64, 1, 3);
    }
}

/* Of n vectors of n elements: zipping the two halves log2(n) times transposes them. */
SPECIALISED void transpose_square(const char *from, int64_t from_stride, char *to,
                                  int64_t to_stride, int size)
{
    const int n = VECTOR_BYTES / size;
    vector_8 rounds[5][VECTOR_BYTES];
#pragma GCC unroll 16
    for (int i = 0; i < n; i++)
        memcpy(&rounds[0][i], from + i * from_stride, VECTOR_BYTES);
    const int n_rounds = __builtin_ctz((unsigned)n);
#pragma GCC unroll 4
    for (int k = 0; k < n_rounds; k++) {
#pragma GCC unroll 8
        for (int i = 0; i < n / 2; i++)
            zip(rounds[k][i], rounds[k][i + n / 2], size, &rounds[k + 1][2 * i]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < n; i++)
        memcpy(to + i * to_stride, &rounds[n_rounds][i], VECTOR_BYTES);
}

/* Down the columns, so that each line of the input is used up while the cache still has it. An
 * input that overlapped the output has been copied, and is then no longer transposed. */
SPECIALISED void transpose(struct slab slab, int size)
{
    const int n = VECTOR_BYTES / size;
    int64_t n_rows = slab.row_stride == size ? slab.n_rows / n * n : 0,
            n_cols = slab.n_cols / n * n;
    for (int64_t col = 0; col < n_cols; col += n)
        for (int64_t row = 0; row < n_rows; row += n)
            transpose_square(slab.from + row * size + col * slab.col_stride, slab.col_stride,
                             slab.to + (row * slab.n_cols + col) * size, slab.n_cols * size, size);
    copy_elements(&slab, size, 0, n_rows, n_cols);
    if (n_rows < slab.n_rows)
        copy_elements(&slab, size, n_rows, slab.n_rows - n_rows, 0);
}

SPECIALISED void copy_sized(const struct slab *slab, int size)
{
    int n_words = (int)div_ceil(slab->n_cols * size, sizeof(uint64_t));
    if (slab->row_stride == 0)
        repeat_row(slab, size);
    else if (slab->col_stride != 0)
        transpose(*slab, size);
    else if (n_words == 1)
        spread_column(*slab, size, 1);
    else if (n_words == 2)
        spread_column(*slab, size, 2);
    else if (n_words <= 4)
        spread_column(*slab, size, 4);
    else
        spread_column(*slab, size, n_words);
}

static void copy_slab(const struct slab *slab, int size)
{
    if (size == 1)
        copy_sized(slab, 1);
    else if (size == 2)
        copy_sized(slab, 2);
    else if (size == 4)
        copy_sized(slab, 4);
    else
        copy_sized(slab, 8);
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
            copy_slab(&(struct slab){ whole->data + part->offset, whole->row_stride,
                                      whole->col_stride, n_rows, n_cols, buffer },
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
