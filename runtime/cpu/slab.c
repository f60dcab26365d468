#include "runtime/cpu/slab.h"

#include "base/cleanup.h"

#include <stdbool.h>
#include <string.h>

enum { VECTOR_BYTES = 16 }; /* that every CPU has */

/* Such a function is inlined once for each `size`. */
#define SPECIALISED static inline __attribute__((always_inline))

typedef uint8_t vector_8 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t vector_16 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vector_32 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t vector_64 __attribute__((vector_size(VECTOR_BYTES)));

SPECIALISED void copy_elements(const struct slab *slab, int size, int64_t first_row, int64_t n_rows,
                               int64_t first_col)
{
    for (int64_t col = first_col; col < slab->n_cols; col++)
        for (int64_t row = first_row; row < first_row + n_rows; row++)
            memcpy(slab->to + row * slab->to_stride + col * size,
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

SPECIALISED void transpose_at(const struct slab *slab, int64_t row, int64_t col, int size)
{
    transpose_square(slab->from + row * size + col * slab->col_stride, slab->col_stride,
                     slab->to + row * slab->to_stride + col * size, slab->to_stride, size);
}

/* Far strides put many lines into one set of a cache. So this goes along the longer side, which is
 * the one that has them, and uses up each of its lines while the cache still has it. An input that
 * overlapped the output has been copied, and is then no longer transposed. */
SPECIALISED void transpose(struct slab slab, int size)
{
    const int n = VECTOR_BYTES / size;
    int64_t n_rows = slab.row_stride == size ? slab.n_rows / n * n : 0,
            n_cols = slab.n_cols / n * n;
    bool writes_far = slab.n_rows > slab.n_cols;
    for (int64_t col = 0; !writes_far && col < n_cols; col += n)
        for (int64_t row = 0; row < n_rows; row += n)
            transpose_at(&slab, row, col, size);
    for (int64_t row = 0; writes_far && row < n_rows; row += n)
        for (int64_t col = 0; col < n_cols; col += n)
            transpose_at(&slab, row, col, size);
    copy_elements(&slab, size, 0, n_rows, n_cols);
    if (n_rows < slab.n_rows)
        copy_elements(&slab, size, n_rows, slab.n_rows - n_rows, 0);
}

SPECIALISED void copy_sized(const struct slab *slab, int size)
{
    int n_words = (int)div_ceil(slab->n_cols * size, sizeof(uint64_t));
    if (slab->row_stride == 0)
        repeat_row(slab, size);
    else if (n_words == 1)
        spread_column(*slab, size, 1);
    else if (n_words == 2)
        spread_column(*slab, size, 2);
    else if (n_words <= 4)
        spread_column(*slab, size, 4);
    else
        spread_column(*slab, size, n_words);
}

void slab_transpose(const struct slab *slab, int size)
{
    if (size == 1)
        transpose(*slab, 1);
    else if (size == 2)
        transpose(*slab, 2);
    else if (size == 4)
        transpose(*slab, 4);
    else
        transpose(*slab, 8);
}

void slab_copy(const struct slab *slab, int size)
{
    if (slab->row_stride && slab->col_stride)
        slab_transpose(slab, size);
    else if (size == 1)
        copy_sized(slab, 1);
    else if (size == 2)
        copy_sized(slab, 2);
    else if (size == 4)
        copy_sized(slab, 4);
    else
        copy_sized(slab, 8);
}
