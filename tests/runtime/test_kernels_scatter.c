/* MaskedScatter, bit for bit against the reference. Run for each instruction set. */
#include <stdio.h>

#include "tests/support/array.h"
#include "tests/support/client.h"
#include "tests/support/reference.h"

/* With no spare elements, a guard page follows the last one that the kernel may read. */
static void run_scatter(struct array *x, struct array *mask, struct array *out, int64_t n_spare,
                        enum arrangement source_arrangement)
{
    int64_t n_source = count_selected(mask, out->dims) + n_spare, next = 0;
    CHECKED struct array *source = array_new(x->tensor.dtype, DIMS(n_source), source_arrangement);
    for (int64_t i = 0; i < out->n_elems; i++)
        array_expect(out, i,
                     array_at(mask, out->dims, i) ? array_at(source, source->dims, next++)
                                                  : array_at(x, out->dims, i));
    CHECK_OK(opkiln_run(client, &REQUEST("MaskedScatter", &out->tensor, value_from(x),
                                         value_from(mask), value_from(source))));
}

/* Just too long for a short row, whose sequence the kernel gets only a copy of. */
static void every_dtype_and_density(void)
{
    FOR_EACH_DTYPE (dtype) {
        for (int i = 0; i < 8 * LENGTH(percents); i++) {
            describe_case("%s, %d%% true, variant %d", opkiln_dtype_name(dtype), percents[i / 8],
                          i % 8);
            CHECKED struct array *x =
                array_new(dtype, DIMS(4096 / (int64_t)opkiln_dtype_size(dtype) + 75), DENSE);
            CHECKED struct array *out = array_new(dtype, x->dims, DENSE);
            CHECKED struct array *mask =
                mask_new(i & 1 ? OPKILN_UINT8 : OPKILN_BOOL, x->dims, DENSE, percents[i / 8]);
            run_scatter(x, mask, i & 2 ? x : out, i & 4 ? x->n_elems : 0, DENSE);
        }
    }
}

static void every_layout(void)
{
    const struct dims *dims;
    int n_dims = edge_dims(&dims);
    for (int i = 0; i < LENGTH(widths) * n_dims * N_ARRANGEMENTS; i++) {
        opkiln_dtype dtype = widths[i % LENGTH(widths)];
        int shape = i / LENGTH(widths) % n_dims, arrangement = i / LENGTH(widths) / n_dims;
        describe_case("%s, shape %d, arrangement %d", opkiln_dtype_name(dtype), shape, arrangement);
        CHECKED struct array *x = array_new(dtype, dims[shape], arrangement);
        CHECKED struct array *out = array_new(dtype, x->dims, DENSE);
        CHECKED struct array *mask = mask_new(OPKILN_BOOL, x->dims, arrangement, 50);
        CHECKED struct array *dense_mask = mask_new(OPKILN_BOOL, x->dims, DENSE, 50);
        run_scatter(x, mask, out, 0, arrangement);
        run_scatter(x, dense_mask, x, 1, DENSE);
    }
}

static void operands_that_broadcast(void)
{
    const struct dims whole = DIMS(3, 5, 77);
    const struct dims parts[] = { { 0 }, DIMS(77), DIMS(5, 1), DIMS(3, 1, 77), DIMS(3, 5, 1) };
    for (int i = 0; i < LENGTH(widths) * LENGTH(parts); i++) {
        opkiln_dtype dtype = widths[i % LENGTH(widths)];
        struct dims part = parts[i / LENGTH(widths)];
        describe_case("%s, part %d", opkiln_dtype_name(dtype), i / LENGTH(widths));
        CHECKED struct array *x = array_new(dtype, whole, DENSE);
        CHECKED struct array *out = array_new(dtype, whole, DENSE);
        CHECKED struct array *small_mask = mask_new(OPKILN_BOOL, part, DENSE, 60);
        run_scatter(x, small_mask, out, 0, DENSE);
        run_scatter(x, small_mask, x, 0, DENSE);

        CHECKED struct array *small_x = array_new(dtype, part, DENSE);
        CHECKED struct array *mask = mask_new(OPKILN_BOOL, whole, DENSE, 50);
        CHECKED struct array *second_out = array_new(dtype, whole, DENSE);
        run_scatter(small_x, mask, second_out, 0, DENSE);
    }
}

/* Several bands with ragged ends, in each place that a transposed operand can have; then enough
 * rows for two threads, and rows so long that a band has fewer. */
static void transposed_operands(void)
{
    for (int i = 0; i < LENGTH(widths) + 2; i++) {
        struct dims dims = i < LENGTH(widths) ? DIMS(149, 83)
                           : i % 2            ? DIMS(331, 1021)
                                              : DIMS(37, 1500);
        opkiln_dtype dtype = i < LENGTH(widths) ? widths[i] : OPKILN_INT64;
        describe_case("case %d", i);
        CHECKED struct array *x = array_new(dtype, dims, TRANSPOSED);
        CHECKED struct array *mask = mask_new(OPKILN_BOOL, dims, TRANSPOSED, i == 1 ? 3 : 50);
        run_scatter(x, mask, x, 0, i % 2 ? DENSE : STEP_TWO);
        if (i >= LENGTH(widths))
            continue;
        CHECKED struct array *dense = array_new(dtype, dims, DENSE);
        CHECKED struct array *out = array_new(dtype, dims, TRANSPOSED);
        CHECKED struct array *whole_rows = mask_new(OPKILN_BOOL, DIMS(149, 1), DENSE, 50);
        run_scatter(dense, whole_rows, out, 0, DENSE);
        run_scatter(out, whole_rows, out, 0, DENSE);
        run_scatter(dense, mask, dense, 0, DENSE);
    }
}

static void a_short_row_that_is_its_own_source(void)
{
    CHECKED struct array *x = array_new(OPKILN_INT16, DIMS(203), DENSE);
    CHECKED struct array *mask = mask_new(OPKILN_BOOL, x->dims, DENSE, 50);
    for (int64_t i = 0, next = 0; i < x->n_elems; i++)
        if (array_at(mask, x->dims, i))
            array_expect(x, i, array_at(x, x->dims, next++));
    CHECK_OK(opkiln_run(client, &REQUEST("MaskedScatter", &x->tensor, value_from(x),
                                         value_from(mask), value_from(x))));
}

static void a_short_source_writes_nothing(void)
{
    CHECKED struct array *x = array_new(OPKILN_FLOAT32, DIMS(1000), DENSE);
    CHECKED struct array *mask = mask_new(OPKILN_BOOL, x->dims, DENSE, 50);
    int n = (int)count_selected(mask, x->dims);
    CHECKED struct array *source = array_new(OPKILN_FLOAT32, DIMS(n - 1), DENSE);
    char words[64];
    snprintf(words, sizeof words, "selects %d elements, but the source has %d", n, n - 1);
    CHECK_REFUSED(opkiln_run(client, &REQUEST("MaskedScatter", &x->tensor, value_from(x),
                                              value_from(mask), value_from(source))),
                  OPKILN_INVALID_SHAPE, words);
}

/* Large enough for two threads, each of which must find its place in the source. */
static void large_tensors(void)
{
    const struct dims dims[] = { DIMS(300011), DIMS(5, 70001), DIMS(3, 3001, 37) };
    for (int shape = 0; shape < LENGTH(dims); shape++) {
        describe_case("shape %d", shape);
        CHECKED struct array *x = array_new(OPKILN_FLOAT64, dims[shape], PADDED_ROWS);
        CHECKED struct array *mask = mask_new(OPKILN_BOOL, x->dims, DENSE, 50);
        run_scatter(x, mask, x, 0, shape ? DENSE : STEP_TWO);
    }
}

static void large_strided_sources(void)
{
    for (int i = 0; i < LENGTH(widths) * LENGTH(percents); i++) {
        describe_case("case %d", i);
        CHECKED struct array *x = array_in_chunks(widths[i / LENGTH(percents)]);
        CHECKED struct array *out = array_new(x->tensor.dtype, x->dims, DENSE);
        CHECKED struct array *mask =
            mask_new(OPKILN_BOOL, x->dims, DENSE, percents[i % LENGTH(percents)]);
        run_scatter(x, mask, i % 3 ? x : out, i % 2 * 3L, i % 2 ? STEP_TWO : REVERSED);
    }
}

static void a_strided_source_that_is_the_output(void)
{
    CHECKED struct array *x = array_new(OPKILN_INT32, DIMS(40009), DENSE);
    CHECKED struct array *mask = mask_new(OPKILN_BOOL, x->dims, DENSE, 97);
    opkiln_tensor reversed = x->tensor;
    reversed.offset += 4 * (x->n_elems - 1);
    reversed.strides = (int64_t[]){ -4 };
    for (int64_t i = 0, next = x->n_elems - 1; i < x->n_elems; i++)
        if (array_at(mask, x->dims, i))
            array_expect(x, i, array_at(x, x->dims, next--));
    CHECK_OK(opkiln_run(client, &REQUEST("MaskedScatter", &x->tensor, value_from(x),
                                         value_from(mask), opkiln_tensor_value(&reversed))));
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        TEST(every_dtype_and_density),
        TEST(every_layout),
        TEST(operands_that_broadcast),
        TEST(a_short_source_writes_nothing),
        TEST(transposed_operands),
        TEST(a_short_row_that_is_its_own_source),
        TEST(large_tensors),
        TEST(large_strided_sources),
        TEST(a_strided_source_that_is_the_output),
    };
    return run_client_tests(tests, LENGTH(tests), argc, argv);
}
