/* Test tensors in awkward layouts. Each lies between two pages that cannot be touched, against one
 * or the other in turn. */
#pragma once

#include <opkiln.h>

enum { ARRAY_MAX_RANK = 8 };

struct dims {
    int rank;
    int64_t extents[ARRAY_MAX_RANK];
};

#define DIMS(...)                                                                                  \
    ((struct dims){ sizeof((int64_t[]){ __VA_ARGS__ }) / sizeof(int64_t), { __VA_ARGS__ } })

enum arrangement { DENSE, UNALIGNED, PADDED_ROWS, STEP_TWO, REVERSED, TRANSPOSED, N_ARRANGEMENTS };

struct array {
    opkiln_tensor tensor;
    struct dims dims;
    int64_t strides[ARRAY_MAX_RANK];
    int64_t n_elems;
    char *pages; /* those that can be touched */
    size_t size;
    char *expected; /* what they should hold in the end: at first, what they hold */
};

/* The elements are random_element()s, and the bytes around them are noise. */
struct array *array_new(opkiln_dtype dtype, struct dims dims, enum arrangement arrangement);
/* Padded rows that take several chunks, and of the widest dtypes enough for two threads. */
struct array *array_in_chunks(opkiln_dtype dtype);
/* Each element is non-zero with a chance of `percent`. */
struct array *mask_new(opkiln_dtype dtype, struct dims dims, enum arrangement arrangement,
                       int percent);

/* Fails unless every byte, element or not, is as expected. Then frees the array. */
void array_check_and_free(struct array **array);
#define CHECKED __attribute__((cleanup(array_check_and_free)))

/* Element `index` of the row-major order, once the array is broadcast to `dims`. */
uint64_t array_at(const struct array *array, struct dims dims, int64_t index);
void array_set(struct array *array, int64_t index, uint64_t bits);
void array_expect(struct array *array, int64_t index, uint64_t bits);

static inline opkiln_value value_from(const struct array *array)
{
    return opkiln_tensor_value(&array->tensor);
}

/* Empty, rank 0, either side of each vector width, short and long rows, and a high rank. */
int edge_dims(const struct dims **dims);

int64_t dims_count(struct dims dims);
/* The true elements of a mask, once it is broadcast to `dims`. */
int64_t count_selected(const struct array *mask, struct dims dims);

/* A dtype of each size, and shares of a mask that are true. */
extern const opkiln_dtype widths[4];
extern const int percents[5];
