/* The layouts that have ways of their own: short rows and transposes, which are staged; steps of 2;
 * tails; and skipped blocks. Run for each instruction set. */
#include "tests/support/array.h"
#include "tests/support/client.h"
#include "tests/support/reference.h"

static void run_where(const struct array *mask, const struct array *a, const struct array *b,
                      struct array *out, uint32_t flags)
{
    struct dims dims = out->dims;
    for (int64_t i = 0; i < out->n_elems; i++)
        array_expect(out, i, array_at(array_at(mask, dims, i) ? a : b, dims, i));
    opkiln_request request =
        REQUEST("Select", &out->tensor, value_from(mask), value_from(a), value_from(b));
    request.flags = flags;
    CHECK_OK(opkiln_run(client, &request));
}

static void run_select_and_scatter(const struct array *mask, struct array *x)
{
    int64_t n = count_selected(mask, x->dims), count = -1;
    CHECKED struct array *selected = array_new(x->tensor.dtype, DIMS(n), DENSE);
    CHECKED struct array *source = array_new(x->tensor.dtype, DIMS(n), DENSE);
    for (int64_t i = 0, next = 0; i < x->n_elems; i++) {
        if (array_at(mask, x->dims, i)) {
            array_expect(selected, next, array_at(x, x->dims, i));
            array_expect(x, i, array_at(source, source->dims, next++));
        }
    }
    opkiln_request request =
        REQUEST("MaskedSelect", &selected->tensor, value_from(x), value_from(mask));
    request.count = &count;
    CHECK_OK(opkiln_run(client, &request));
    CHECK(count == n);
    CHECK_OK(opkiln_run(client, &REQUEST("MaskedScatter", &x->tensor, value_from(x),
                                         value_from(mask), value_from(source))));
}

static void short_rows_beside_a_row_or_a_column(void)
{
    static const int lengths[] = { 2, 3, 7, 8, 9, 15, 16, 63, 64 };
    for (int i = 0; i < LENGTH(widths) * LENGTH(lengths); i++) {
        opkiln_dtype dtype = widths[i % LENGTH(widths)];
        int64_t n_cols = lengths[i / LENGTH(widths)], n_rows = 9001 / n_cols;
        describe_case("%s, rows of %d", opkiln_dtype_name(dtype), (int)n_cols);
        CHECKED struct array *x = array_new(dtype, DIMS(2, n_rows, n_cols), DENSE);
        CHECKED struct array *out = array_new(dtype, x->dims, DENSE);
        CHECKED struct array *second_out = array_new(dtype, x->dims, UNALIGNED);
        CHECKED struct array *row = array_new(dtype, DIMS(2, 1, n_cols), i % N_ARRANGEMENTS);
        CHECKED struct array *column = array_new(dtype, DIMS(n_rows, 1), i % N_ARRANGEMENTS);
        CHECKED struct array *by_row = mask_new(OPKILN_BOOL, DIMS(n_rows, 1), DENSE, 50);
        CHECKED struct array *by_column = mask_new(OPKILN_BOOL, DIMS(n_cols), DENSE, 50);
        run_where(by_row, row, x, out, 0);
        run_where(by_column, column, x, second_out, 0);
        run_select_and_scatter(i / LENGTH(widths) % 2 ? by_row : by_column, x);
    }
}

/* Into a new output, and in place of either side. */
static void long_rows_that_are_chosen_whole(void)
{
    for (int i = 0; i < 3 * LENGTH(widths) * N_ARRANGEMENTS; i++) {
        opkiln_dtype dtype = widths[i / 3 % LENGTH(widths)];
        int arrangement = i / 3 / LENGTH(widths);
        describe_case("%s, arrangement %d, output %d", opkiln_dtype_name(dtype), arrangement,
                      i % 3);
        CHECKED struct array *a = array_new(dtype, DIMS(9, 107), arrangement);
        CHECKED struct array *b = array_new(dtype, a->dims, arrangement);
        CHECKED struct array *out = array_new(dtype, a->dims, DENSE);
        CHECKED struct array *by_row = mask_new(OPKILN_UINT8, DIMS(9, 1), DENSE, 50);
        run_where(by_row, a, b, (struct array *[]){ out, a, b }[i % 3], 0);
    }
}

static void transposed_inputs_and_outputs(void)
{
    const struct dims shapes[] = { DIMS(16, 16), DIMS(17, 300), DIMS(131, 67), DIMS(35, 3, 33),
                                   DIMS(200, 515) };
    for (int i = 0; i < LENGTH(widths) * LENGTH(shapes); i++) {
        opkiln_dtype dtype = widths[i % LENGTH(widths)];
        struct dims dims = shapes[i / LENGTH(widths)];
        describe_case("%s, shape %d", opkiln_dtype_name(dtype), i / LENGTH(widths));
        CHECKED struct array *mask = mask_new(OPKILN_BOOL, dims, i % 3 ? DENSE : TRANSPOSED, 50);
        CHECKED struct array *a = array_new(dtype, dims, TRANSPOSED);
        CHECKED struct array *b = array_new(dtype, dims, PADDED_ROWS);
        CHECKED struct array *out = array_new(dtype, dims, TRANSPOSED);
        run_where(mask, a, b, out, 0);
        run_where(mask, a, b, b, 0);
    }
}

/* Large enough for two threads. Rows of 8 also have their mask kept between the passes. */
static void staged_inputs_of_counts_and_indices(void)
{
    const struct dims shapes[][2] = { { DIMS(3, 10500, 8), DIMS(3, 1, 8) },
                                      { DIMS(84001, 3), DIMS(84001, 1) },
                                      { DIMS(167, 3, 503), DIMS(167, 3, 503) } };
    for (int k = 0; k < LENGTH(shapes); k++) {
        describe_case("shape %d", k);
        struct dims dims = shapes[k][0];
        CHECKED struct array *a = mask_new(OPKILN_INT64, dims, DENSE, 10);
        CHECKED struct array *b = mask_new(OPKILN_INT64, shapes[k][1], TRANSPOSED, 50);
        int64_t n = 0, count = -1;
        for (int64_t i = 0; i < a->n_elems; i++)
            n += array_at(a, dims, i) && array_at(b, dims, i);
        CHECKED struct array *total = array_new(OPKILN_INT64, (struct dims){ 0 }, DENSE);
        array_expect(total, 0, (uint64_t)n);
        CHECK_OK(opkiln_run(client, &EXPRESSION("count(logical_and(a, b))", &total->tensor,
                                                value_from(a), value_from(b))));

        CHECKED struct array *indices = array_new(OPKILN_INT64, DIMS(n, dims.rank), DENSE);
        for (int64_t i = 0, next = 0; i < a->n_elems; i++) {
            if (!array_at(a, dims, i) || !array_at(b, dims, i))
                continue;
            for (int64_t axis = dims.rank - 1, rest = i; axis >= 0; rest /= dims.extents[axis--])
                array_expect(indices, next * dims.rank + axis,
                             (uint64_t)(rest % dims.extents[axis]));
            next++;
        }
        opkiln_request request = EXPRESSION("nonzero(logical_and(a, b))", &indices->tensor,
                                            value_from(a), value_from(b));
        request.count = &count;
        CHECK_OK(opkiln_run(client, &request));
        CHECK(count == n);
    }
}

/* Each input is copied first, and the copy has other strides than the plan saw. */
static void inputs_that_overlap_the_output(void)
{
    for (int i = 0; i < 4 * LENGTH(widths); i++) {
        opkiln_dtype dtype = widths[i / 4];
        int64_t size = (int64_t)opkiln_dtype_size(dtype), n_rows = i % 4 < 2 ? 40 : 700,
                n_cols = i % 4 < 2 ? 40 : 3;
        const int64_t steps[][2] = { { 1, n_cols }, { 1, 2 }, { 0, 1 }, { n_cols, 0 } };
        const int64_t *step = steps[i % 4], strides[] = { step[0] * size, step[1] * size };
        describe_case("%s, case %d", opkiln_dtype_name(dtype), i % 4);
        CHECKED struct array *x = array_new(dtype, DIMS(n_rows, n_cols), DENSE);
        CHECKED struct array *mask = mask_new(OPKILN_BOOL, x->dims, DENSE, 50);
        opkiln_tensor view = x->tensor;
        view.strides = strides;
        for (int64_t k = 0; k < x->n_elems; k++)
            if (array_at(mask, x->dims, k))
                array_expect(x, k,
                             array_at(x, x->dims, k / n_cols * step[0] + k % n_cols * step[1]));
        CHECK_OK(opkiln_run(client, &REQUEST("Select", &x->tensor, value_from(mask),
                                             opkiln_tensor_value(&view), value_from(x))));
    }
}

static void every_tail_and_step(void)
{
    for (int i = 0; i < 140 * LENGTH(widths); i++) {
        opkiln_dtype dtype = widths[i % LENGTH(widths)];
        int n = 1 + i / LENGTH(widths);
        describe_case("%s, %d columns", opkiln_dtype_name(dtype), n);
        CHECKED struct array *mask = mask_new(OPKILN_BOOL, DIMS(2, n), STEP_TWO, 50);
        CHECKED struct array *a = array_new(dtype, mask->dims, STEP_TWO);
        CHECKED struct array *b = array_new(dtype, mask->dims, PADDED_ROWS);
        CHECKED struct array *out = array_new(dtype, mask->dims, DENSE);
        run_where(mask, a, b, out, n == 7 || n == 127 ? OPKILN_STATIC_SHAPE : 0);
    }
}

/* Computed twice, an element would come out as it was. */
static void a_tail_in_place_is_computed_once(void)
{
    for (int n = 1; n < 140; n++) {
        describe_case("%d columns", n);
        CHECKED struct array *x = mask_new(OPKILN_BOOL, DIMS(1 + n % 2, n), PADDED_ROWS, 50);
        for (int64_t i = 0; i < x->n_elems; i++)
            array_expect(x, i, !array_at(x, x->dims, i));
        CHECK_OK(opkiln_run(client, &REQUEST("LogicalNot", &x->tensor, value_from(x))));
    }
}

static void blocks_that_a_mask_leaves(void)
{
    for (int i = 0; i < LENGTH(widths) * LENGTH(percents); i++) {
        opkiln_dtype dtype = widths[i % LENGTH(widths)];
        describe_case("%s, %d%% true", opkiln_dtype_name(dtype), percents[i / LENGTH(widths)]);
        CHECKED struct array *mask =
            mask_new(OPKILN_UINT8, DIMS(3001), DENSE, percents[i / LENGTH(widths)]);
        CHECKED struct array *a = array_new(dtype, mask->dims, DENSE);
        CHECKED struct array *b = array_new(dtype, mask->dims, DENSE);
        CHECKED struct array *out = array_new(dtype, mask->dims, DENSE);
        run_where(mask, a, b, out, 0);
        run_where(mask, a, b, b, 0);
    }
}

/* A long row is cut at its first cache line. With 3 elements of padding, each starts elsewhere. */
static void long_rows_at_any_alignment(void)
{
    for (int i = 0; i < LENGTH(widths); i++) {
        opkiln_dtype dtype = widths[i];
        int64_t size = (int64_t)opkiln_dtype_size(dtype);
        describe_case("%s", opkiln_dtype_name(dtype));
        CHECKED struct array *x =
            array_new(dtype, DIMS(size > 1 ? 64 / size : 8, (32 << 10) / size), PADDED_ROWS);
        CHECKED struct array *mask = mask_new(OPKILN_BOOL, x->dims, PADDED_ROWS, 50);
        CHECKED struct array *other = array_new(dtype, x->dims, UNALIGNED);
        run_where(mask, x, other, x, i % 2 ? OPKILN_STATIC_SHAPE : 0);
        run_select_and_scatter(mask, other);

        CHECKED struct array *dense = array_new(dtype, x->dims, DENSE);
        run_select_and_scatter(mask, dense);
        for (int64_t k = 0; k < mask->n_elems; k++)
            array_expect(mask, k, !array_at(mask, mask->dims, k));
        CHECK_OK(opkiln_run(client, &REQUEST("LogicalNot", &mask->tensor, value_from(mask))));
    }
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        TEST(short_rows_beside_a_row_or_a_column), TEST(long_rows_that_are_chosen_whole),
        TEST(transposed_inputs_and_outputs),       TEST(inputs_that_overlap_the_output),
        TEST(long_rows_at_any_alignment),          TEST(every_tail_and_step),
        TEST(a_tail_in_place_is_computed_once),    TEST(blocks_that_a_mask_leaves),
        TEST(staged_inputs_of_counts_and_indices),
    };
    return run_client_tests(tests, LENGTH(tests), argc, argv);
}
