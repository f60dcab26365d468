#include "rows.h"

#include <string.h>

/* The least that is worth a thread. */
enum { GRAIN_BYTES = 1 << 16, GRAIN_PLACES = 1 << 13 };

bool rows_of(struct rows *rows, const struct tensor *tensor, int64_t n_axes)
{
    const struct layout *layout = &tensor->layout;
    int64_t n_elems = 1, n_rows = 1, stride = 0;
    for (int64_t axis = layout->rank - 1; axis >= 0; axis--) {
        int64_t extent = layout->shape[axis];
        if (extent == 1)
            continue;
        if (axis < n_axes && n_rows == 1)
            stride = layout->strides[axis];
        if (layout->strides[axis] != (axis < n_axes ? stride * n_rows : n_elems))
            return false;
        *(axis < n_axes ? &n_rows : &n_elems) *= extent;
    }
    int64_t size = (int64_t)opkiln_dtype_size(tensor->dtype);
    *rows = (struct rows){ tensor->data, (n_rows == 1 ? n_elems : stride) * size, n_elems * size };
    return true;
}

struct copy {
    struct rows to, from;
    const int64_t *places;
    bool gathers;
};

/* A call of memcpy() costs more than a short row. So a row of `word` to 2 * `word` bytes is moved
 * as two words, which may overlap. With a `word` of 0 it is any row. */
static inline __attribute__((always_inline)) void copy_as(struct copy copy, int64_t begin,
                                                          int64_t end, size_t word)
{
    size_t size = (size_t)copy.to.size_bytes;
    for (int64_t i = begin; i < end; i++) {
        int64_t place = copy.places[i];
        char *to = copy.to.data + (copy.gathers ? i : place) * copy.to.stride_bytes;
        const char *from = copy.from.data + (copy.gathers ? place : i) * copy.from.stride_bytes;
        memmove(to, from, word ? word : size);
        if (word)
            memmove(to + size - word, from + size - word, word);
    }
}

static void copy_range(int64_t begin, int64_t end, void *argument)
{
    struct copy copy = *(const struct copy *)argument;
    int64_t size = copy.to.size_bytes;
    if (size > 32)
        copy_as(copy, begin, end, 0);
    else if (size >= 16)
        copy_as(copy, begin, end, 16);
    else if (size >= 8)
        copy_as(copy, begin, end, 8);
    else if (size >= 4)
        copy_as(copy, begin, end, 4);
    else if (size >= 2)
        copy_as(copy, begin, end, 2);
    else
        copy_as(copy, begin, end, 1);
}

static void copy_rows(struct copy copy, int64_t n_places)
{
    int64_t grain = GRAIN_BYTES / (copy.to.size_bytes + (int64_t)sizeof *copy.places);
    torch.parallel_for(0, n_places, grain + 1, copy_range, &copy);
}

void rows_gather(struct rows to, struct rows from, const int64_t *places, int64_t n_places)
{
    copy_rows((struct copy){ to, from, places, .gathers = true }, n_places);
}

void rows_scatter(struct rows to, struct rows from, const int64_t *places, int64_t n_places)
{
    copy_rows((struct copy){ to, from, places, .gathers = false }, n_places);
}

struct unravel {
    int64_t *outer, *inner; /* the two columns */
    int64_t extent;         /* of the inner axis */
};

/* A division would cost more than all the rest. A product with the reciprocal, rounded up to 63
 * bits, is exact while place * extent is under 2^63. */
static void unravel_range(int64_t begin, int64_t end, void *argument)
{
    struct unravel step = *(const struct unravel *)argument;
    uint64_t reciprocal = (UINT64_C(1) << 63) / (uint64_t)step.extent + 1;
    for (int64_t i = begin; i < end; i++) {
        int64_t place = step.inner[i];
        int64_t row = (int64_t)((unsigned __int128)reciprocal * (uint64_t)(2 * place) >> 64);
        step.outer[i] = row;
        step.inner[i] = place - row * step.extent;
    }
}

void places_unravel(int64_t *columns, int64_t n_places, const struct layout *layout)
{
    for (int64_t axis = layout->rank - 1; axis > 0; axis--) {
        int64_t *inner = columns + axis * n_places;
        struct unravel step = { inner - n_places, inner, layout->shape[axis] };
        torch.parallel_for(0, n_places, GRAIN_PLACES, unravel_range, &step);
    }
}
