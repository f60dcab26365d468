#include "array.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"
#include "reference.h"

#define PAGE sysconf(_SC_PAGESIZE)

int edge_dims(const struct dims **dims)
{
    /* clang-format off */
    static const struct dims edges[] = {
        { 0 }, { 1, { 0 } }, { 1, { 1 } }, { 1, { 7 } }, { 1, { 8 } }, { 1, { 17 } }, { 1, { 31 } },
        { 1, { 32 } }, { 1, { 63 } }, { 1, { 64 } }, { 1, { 65 } }, { 1, { 333 } }, { 2, { 3, 0 } },
        { 2, { 21, 3 } }, { 2, { 3, 77 } }, { 3, { 2, 3, 139 } }, { 8, { 2, 1, 2, 2, 1, 2, 9, 11 } },
    };
    /* clang-format on */
    *dims = edges;
    return LENGTH(edges);
}

int64_t dims_count(struct dims dims)
{
    int64_t n = 1;
    for (int axis = 0; axis < dims.rank; axis++)
        n *= dims.extents[axis];
    return n;
}

const opkiln_dtype widths[4] = { OPKILN_INT8, OPKILN_BFLOAT16, OPKILN_FLOAT32, OPKILN_UINT64 };
const int percents[5] = { 0, 3, 50, 97, 100 };

int64_t count_selected(const struct array *mask, struct dims dims)
{
    int64_t n = 0;
    for (int64_t i = 0; i < dims_count(dims); i++)
        n += array_at(mask, dims, i) != 0;
    return n;
}

/* Returns the bytes from the first element's to the last's end, and where index 0 is among them. */
static int64_t arrange(struct array *array, enum arrangement arrangement, int64_t *origin)
{
    int rank = array->dims.rank;
    int64_t size = (int64_t)opkiln_dtype_size(array->tensor.dtype);
    int64_t stride = arrangement == STEP_TWO ? 2 * size : size, span = size;
    for (int i = 0; i < rank; i++) {
        int axis = arrangement == TRANSPOSED ? i : rank - 1 - i;
        int64_t extent = array->dims.extents[axis];
        array->strides[axis] = arrangement == REVERSED ? -stride : stride;
        span += (extent - 1) * stride;
        stride = stride * extent + (arrangement == PADDED_ROWS ? 3 * size : 0);
    }
    span = array->n_elems ? span : 0;
    *origin = arrangement == REVERSED && span ? span - size : 0;
    return span;
}

struct array *array_new(opkiln_dtype dtype, struct dims dims, enum arrangement arrangement)
{
    struct array *array = calloc(1, sizeof *array);
    CHECK(array);
    array->dims = dims;
    array->n_elems = dims_count(dims);
    array->tensor = (opkiln_tensor)OPKILN_TENSOR(dtype, NULL, dims.rank, array->dims.extents);
    array->tensor.strides = array->strides;

    int64_t origin, slack = arrangement == UNALIGNED;
    int64_t span = arrange(array, arrangement, &origin);
    array->size = (size_t)(span + slack + PAGE) / PAGE * PAGE;
    char *mapping = mmap(NULL, array->size + 2L * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    CHECK(mapping != MAP_FAILED);
    array->pages = mapping + PAGE;
    array->expected = malloc(array->size);
    CHECK(array->expected && mprotect(array->pages, array->size, PROT_READ | PROT_WRITE) == 0);
    memset(array->pages, (int)(random_bits() | 1), array->size);
    memcpy(array->expected, array->pages, array->size);

    bool is_at_the_end = random_bits() & 1024;
    array->tensor.data = array->pages;
    array->tensor.offset = origin + (is_at_the_end ? (int64_t)array->size - span - slack : slack);
    for (int64_t i = 0; i < array->n_elems; i++)
        array_set(array, i, random_element(dtype));
    return array;
}

struct array *array_in_chunks(opkiln_dtype dtype)
{
    return array_new(dtype, opkiln_dtype_size(dtype) == 8 ? DIMS(5, 70001) : DIMS(40009),
                     PADDED_ROWS);
}

struct array *mask_new(opkiln_dtype dtype, struct dims dims, enum arrangement arrangement,
                       int percent)
{
    struct array *mask = array_new(dtype, dims, arrangement);
    for (int64_t i = 0; i < mask->n_elems; i++)
        array_set(mask, i, (int)(random_bits() % 100) < percent ? 1 << random_bits() % 8 : 0);
    return mask;
}

static int64_t offset_of(const struct array *array, struct dims dims, int64_t index)
{
    int64_t offset = array->tensor.offset;
    for (int n = 1; n <= array->dims.rank; n++) {
        int axis = array->dims.rank - n;
        int64_t extent = dims.extents[dims.rank - n];
        if (array->dims.extents[axis] > 1)
            offset += index % extent * array->strides[axis];
        index /= extent;
    }
    return offset;
}

static uint64_t read_element(const struct array *array, const char *pages, int64_t offset)
{
    uint64_t bits = 0;
    memcpy(&bits, pages + offset, opkiln_dtype_size(array->tensor.dtype));
    return bits;
}

uint64_t array_at(const struct array *array, struct dims dims, int64_t index)
{
    return read_element(array, array->pages, offset_of(array, dims, index));
}

void array_expect(struct array *array, int64_t index, uint64_t bits)
{
    memcpy(array->expected + offset_of(array, array->dims, index), &bits,
           opkiln_dtype_size(array->tensor.dtype));
}

void array_set(struct array *array, int64_t index, uint64_t bits)
{
    array_expect(array, index, bits);
    memcpy(array->pages + offset_of(array, array->dims, index), &bits,
           opkiln_dtype_size(array->tensor.dtype));
}

static _Noreturn void report_difference(const struct array *array)
{
    for (int64_t i = 0; i < array->n_elems; i++) {
        int64_t offset = offset_of(array, array->dims, i);
        uint64_t got = read_element(array, array->pages, offset);
        uint64_t expected = read_element(array, array->expected, offset);
        CHECK_THAT(got == expected,
                   "element %" PRId64 " of %" PRId64 " (%s) is %#" PRIx64 ", not %#" PRIx64, i,
                   array->n_elems, opkiln_dtype_name(array->tensor.dtype), got, expected);
    }
    check_failed(__FILE__, __LINE__, "a byte that is no element of the %s array was written",
                 opkiln_dtype_name(array->tensor.dtype));
}

void array_check_and_free(struct array **array)
{
    if (memcmp((*array)->pages, (*array)->expected, (*array)->size) != 0)
        report_difference(*array);
    munmap((*array)->pages - PAGE, (*array)->size + 2L * PAGE);
    free((*array)->expected);
    free(*array);
}
