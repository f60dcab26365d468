/* MaskedSelect, NonZero and the reductions, against the reference. Run for each instruction set. */
#include <stdio.h>
#include <sys/mman.h>

#include "tests/support/array.h"
#include "tests/support/client.h"
#include "tests/support/reference.h"

static void run_counted(opkiln_request request, int64_t expected)
{
    int64_t count = -1;
    request.count = &count;
    CHECK_OK(opkiln_run(client, &request));
    CHECK_THAT(count == expected, "the count is %lld, not %lld", (long long)count,
               (long long)expected);
}

/* With no spare room, a guard page follows the last element that the kernel may write. */
static struct array *expect_selection(const struct array *x, const struct array *mask,
                                      int64_t n_spare, enum arrangement arrangement)
{
    struct array *out =
        array_new(x->tensor.dtype, DIMS(count_selected(mask, x->dims) + n_spare), arrangement);
    for (int64_t i = 0, next = 0; i < x->n_elems; i++)
        if (array_at(mask, x->dims, i))
            array_expect(out, next++, array_at(x, x->dims, i));
    return out;
}

static void run_select(const struct array *x, const struct array *mask, int64_t n_spare,
                       enum arrangement arrangement)
{
    CHECKED struct array *out = expect_selection(x, mask, n_spare, arrangement);
    run_counted(REQUEST("MaskedSelect", &out->tensor, value_from(x), value_from(mask)),
                out->n_elems - n_spare);
}

static void run_nonzero(const struct array *x, enum arrangement arrangement)
{
    int64_t n = 0, rank = x->dims.rank;
    for (int64_t i = 0; i < x->n_elems; i++)
        n += value_of(x->tensor.dtype, array_at(x, x->dims, i)) != 0;
    CHECKED struct array *out = array_new(OPKILN_INT64, DIMS(n + arrangement, rank), arrangement);
    for (int64_t i = 0, next = 0; i < x->n_elems; i++) {
        if (value_of(x->tensor.dtype, array_at(x, x->dims, i)) == 0)
            continue;
        for (int64_t axis = rank - 1, rest = i; axis >= 0; rest /= x->dims.extents[axis--])
            array_expect(out, next * rank + axis, (uint64_t)(rest % x->dims.extents[axis]));
        next++;
    }
    run_counted(REQUEST("NonZero", &out->tensor, value_from(x)), n);
    run_counted(REQUEST("NonZero", NULL, value_from(x)), n);

    const struct {
        const char *op;
        opkiln_dtype dtype;
        int64_t answer;
    } reductions[] = { { "Count", OPKILN_INT64, n },
                       { "Any", OPKILN_BOOL, n > 0 },
                       { "All", OPKILN_FLOAT16, n == x->n_elems } };
    for (int k = 0; k < LENGTH(reductions); k++) {
        CHECKED struct array *one = array_new(reductions[k].dtype, (struct dims){ 0 }, arrangement);
        array_expect(one, 0, bits_of(reductions[k].dtype, reductions[k].answer));
        run_counted(REQUEST(reductions[k].op, &one->tensor, value_from(x)), 0);
    }
}

/* Just too long for a short row, whose sequence the kernel gets only a copy of. */
static void every_dtype_and_density(void)
{
    FOR_EACH_DTYPE (dtype) {
        CHECKED struct array *x =
            array_new(dtype, DIMS(4096 / (int64_t)opkiln_dtype_size(dtype) + 75), DENSE);
        run_nonzero(x, DENSE);
        for (int i = 0; i < 2 * LENGTH(percents); i++) {
            describe_case("%s, %d%% true", opkiln_dtype_name(dtype), percents[i / 2]);
            CHECKED struct array *mask = mask_new(OPKILN_BOOL, x->dims, DENSE, percents[i / 2]);
            run_select(x, mask, i % 2 * 100L, DENSE);
            run_nonzero(mask, DENSE);
        }
    }
}

/* Several bands with ragged ends, and for the widest dtype several chunks. */
static void transposed_operands(void)
{
    for (int i = 0; i < LENGTH(widths); i++) {
        describe_case("%s", opkiln_dtype_name(widths[i]));
        CHECKED struct array *x = array_new(widths[i], DIMS(149, i == 3 ? 601 : 83), TRANSPOSED);
        CHECKED struct array *mask = mask_new(OPKILN_BOOL, x->dims, i % 2 ? TRANSPOSED : DENSE, 50);
        run_select(x, mask, 0, i == 3 ? STEP_TWO : DENSE);
        if (i == 1)
            run_nonzero(mask, DENSE);
    }
}

static void every_layout(void)
{
    const struct dims *dims;
    int n_dims = edge_dims(&dims);
    for (int i = 0; i < LENGTH(widths) * n_dims * N_ARRANGEMENTS; i++) {
        int shape = i / LENGTH(widths) % n_dims, arrangement = i / LENGTH(widths) / n_dims;
        describe_case("width %d, shape %d, arrangement %d", i % LENGTH(widths), shape, arrangement);
        CHECKED struct array *x = array_new(widths[i % LENGTH(widths)], dims[shape], arrangement);
        CHECKED struct array *mask = mask_new(OPKILN_UINT8, x->dims, arrangement, 50);
        run_select(x, mask, 0, i % N_ARRANGEMENTS);
        run_nonzero(mask, i % N_ARRANGEMENTS);
    }
}

static void masks_that_broadcast(void)
{
    const struct dims parts[] = { { 0 }, DIMS(77), DIMS(5, 1), DIMS(3, 5, 1) };
    for (int i = 0; i < LENGTH(widths) * LENGTH(parts); i++) {
        describe_case("case %d", i);
        CHECKED struct array *x = array_new(widths[i % LENGTH(widths)], DIMS(3, 5, 77), DENSE);
        CHECKED struct array *mask = mask_new(OPKILN_BOOL, parts[i / LENGTH(widths)], DENSE, 60);
        run_select(x, mask, 0, DENSE);
    }
}

static void a_short_output_is_left_alone(void)
{
    CHECKED struct array *x = array_new(OPKILN_INT32, DIMS(1000), DENSE);
    CHECKED struct array *mask = mask_new(OPKILN_BOOL, x->dims, DENSE, 50);
    int n = (int)count_selected(mask, x->dims);
    CHECKED struct array *out = array_new(OPKILN_INT32, DIMS(n - 1), DENSE);
    opkiln_request request = REQUEST("MaskedSelect", &out->tensor, value_from(x), value_from(mask));
    CHECK_REFUSED(opkiln_run(client, &request), OPKILN_INVALID_ARGUMENT, "count is NULL");
    char words[80];
    snprintf(words, sizeof words, "selects %d elements, but the output has room for %d", n, n - 1);
    for (request.flags = 0; request.flags <= OPKILN_SERVED; request.flags++) {
        int64_t count = 0;
        request.count = &count;
        CHECK_REFUSED(opkiln_run(client, &request), OPKILN_INVALID_SHAPE, words);
        CHECK(count == n);
    }
}

/* Large enough for two threads, and for a computed mask to be kept as bits between the passes. */
static void large_tensors(void)
{
    const struct dims dims[] = { DIMS(500009), DIMS(7, 70008), DIMS(7, 70001), DIMS(3, 4001, 40) };
    for (int shape = 0; shape < LENGTH(dims); shape++) {
        describe_case("shape %d", shape);
        CHECKED struct array *x = array_new(OPKILN_FLOAT64, dims[shape], PADDED_ROWS);
        CHECKED struct array *mask = mask_new(OPKILN_UINT8, x->dims, DENSE, shape == 1 ? 1 : 50);
        CHECKED struct array *out = expect_selection(x, mask, 0, DENSE);
        run_counted(
            EXPRESSION("masked_select(a, b > 0)", &out->tensor, value_from(x), value_from(mask)),
            out->n_elems);
        /* Putting them back changes nothing. */
        run_counted(EXPRESSION("masked_scatter(a, b > 0, c)", &x->tensor, value_from(x),
                               value_from(mask), value_from(out)),
                    0);
        if (shape == 2)
            run_nonzero(x, DENSE);
    }
}

static void large_strided_outputs(void)
{
    for (int i = 0; i < LENGTH(widths) * LENGTH(percents); i++) {
        describe_case("case %d", i);
        CHECKED struct array *x = array_in_chunks(widths[i / LENGTH(percents)]);
        CHECKED struct array *mask =
            mask_new(OPKILN_BOOL, x->dims, DENSE, percents[i % LENGTH(percents)]);
        run_select(x, mask, 3, i % 2 ? STEP_TWO : REVERSED);
        run_nonzero(mask, STEP_TWO);
    }
}

/* The input is a view of the output's memory. The first four lie ahead of what is written, and
 * need no copy. The rest would be destroyed before they were read. */
static void selections_in_place(void)
{
    enum { N_ROWS = 3, N_VIEWS = 7 };
    for (int i = 0; i < 2 * LENGTH(widths) * N_VIEWS; i++) {
        opkiln_dtype dtype = widths[i / 2 / N_VIEWS];
        int64_t size = (int64_t)opkiln_dtype_size(dtype),
                n_cols = i % 2 && size == 8 ? 100003 : 301;
        const struct {
            int64_t first, row_step, col_step;
        } views[N_VIEWS] = { { 1, n_cols, 1 },     { 2, n_cols, 1 }, { 1, n_cols + 5, 1 },
                             { 1, 2 * n_cols, 2 }, { 0, n_cols, 1 }, { 1, 1, N_ROWS },
                             { 1, 0, 1 } },
          *view = &views[i / 2 % N_VIEWS];
        describe_case("%s, view %d, %d", opkiln_dtype_name(dtype), i / 2 % N_VIEWS, i % 2);
        CHECKED struct array *memory = array_new(dtype, DIMS(2L * N_ROWS * n_cols + 1), DENSE);
        CHECKED struct array *mask =
            mask_new(OPKILN_BOOL, DIMS(N_ROWS, n_cols), DENSE, i % 3 ? 97 : 50);
        opkiln_tensor out = memory->tensor, x = mask->tensor;
        out.offset += size;
        out.shape = &mask->n_elems;
        x.dtype = dtype;
        x.data = memory->tensor.data;
        x.offset = memory->tensor.offset + view->first * size;
        x.strides = (int64_t[]){ view->row_step * size, view->col_step * size };

        int64_t n = 0;
        for (int64_t k = 0; k < mask->n_elems; k++) {
            int64_t at = view->first + k / n_cols * view->row_step + k % n_cols * view->col_step;
            uint64_t bits = array_at(memory, memory->dims, at);
            if (array_at(mask, mask->dims, k) || (i % 2 && value_of(dtype, bits) > 0))
                array_expect(memory, ++n, bits);
        }
        run_counted(EXPRESSION(i % 2 ? "masked_select(a, b | (a > 0))" : "masked_select(a, b)",
                               &out, opkiln_tensor_value(&x), value_from(mask)),
                    n);
    }
}

/* These start where the output does, but it overtakes them: they are narrower, or it is strided. */
static void selections_that_overtake_their_inputs(void)
{
    enum { N = 40008 };
    for (int i = 0; i < 3; i++) {
        describe_case("case %d", i);
        opkiln_dtype dtype = i == 1 ? OPKILN_INT8 : OPKILN_INT32;
        int64_t step = i == 2 ? 2 : 1;
        CHECKED struct array *memory = array_new(dtype, DIMS(2L * N), DENSE);
        CHECKED struct array *x = array_new(dtype, DIMS(N), DENSE);
        opkiln_tensor input = memory->tensor, out = memory->tensor;
        input.dtype = (opkiln_dtype[]){ OPKILN_INT16, OPKILN_UINT8, OPKILN_INT32 }[i];
        input.shape = (int64_t[]){ i == 1 ? N / 8 : N };
        input.strides = NULL;
        out.shape = &x->n_elems;
        out.strides = (int64_t[]){ step * (int64_t)opkiln_dtype_size(dtype) };

        const uint8_t *bytes = (uint8_t *)memory->tensor.data + memory->tensor.offset;
        int64_t n = 0;
        for (int64_t k = 0; k < N; k++) {
            bool is_selected = i == 0   ? bytes[2 * k] || bytes[2 * k + 1]
                               : i == 1 ? bytes[k / 8] >> k % 8 & 1
                                        : array_at(memory, memory->dims, k) != 0;
            if (is_selected)
                array_expect(memory, n++ * step, array_at(x, x->dims, k));
        }
        run_counted(
            EXPRESSION(i == 1 ? "masked_select(a, unpackbits(b))" : "masked_select(a, b != 0)",
                       &out, value_from(x), opkiln_tensor_value(&input)),
            n);
    }
}

/* Each would take years to sweep whole. */
static void any_and_all_stop_early(void)
{
    bool values[] = { true, false }, answer = false;
    opkiln_tensor x = OPKILN_TENSOR(OPKILN_BOOL, values, 2, ((int64_t[]){ INT64_C(1) << 58, 2 }));
    opkiln_tensor out = OPKILN_TENSOR(OPKILN_BOOL, &answer, 0, NULL);
    x.strides = (int64_t[]){ 0, 1 };
    run_counted(REQUEST("Any", &out, opkiln_tensor_value(&x)), 0);
    CHECK(answer);
    run_counted(REQUEST("All", &out, opkiln_tensor_value(&x)), 0);
    CHECK(!answer);
}

/* The manual promises an end within 65,536 elements of the answer. Past those, the memory of the
 * transposed input cannot be read. */
static void any_and_all_stop_early_among_tiles(void)
{
    enum { N_ROWS = 64, N_COLS = 32768, READABLE_BYTES = 65536 * sizeof(float) };
    size_t size = (size_t)N_ROWS * N_COLS * sizeof(float);
    float *rows = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *cols = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(rows != MAP_FAILED && cols != MAP_FAILED &&
          mprotect(cols, READABLE_BYTES, PROT_READ) == 0);
    rows[3] = 1;
    const int64_t shape[] = { N_ROWS, N_COLS };
    opkiln_tensor a = OPKILN_TENSOR(OPKILN_FLOAT32, rows, 2, shape);
    opkiln_tensor b = OPKILN_TENSOR(OPKILN_FLOAT32, cols, 2, shape);
    b.strides = (int64_t[]){ sizeof(float), N_ROWS * sizeof(float) };
    for (int is_all = 0; is_all < 2; is_all++) {
        bool answer = is_all;
        opkiln_tensor out = OPKILN_TENSOR(OPKILN_BOOL, &answer, 0, NULL);
        opkiln_request request = EXPRESSION(is_all ? "all(a == b)" : "any(a > b)", &out,
                                            opkiln_tensor_value(&a), opkiln_tensor_value(&b));
        request.threads = 1;
        run_counted(request, 0);
        CHECK(answer == !is_all);
    }
    CHECK(munmap(rows, size) == 0 && munmap(cols, size) == 0);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        TEST(every_dtype_and_density), TEST(every_layout),
        TEST(masks_that_broadcast),    TEST(a_short_output_is_left_alone),
        TEST(large_tensors),           TEST(large_strided_outputs),
        TEST(selections_in_place),     TEST(selections_that_overtake_their_inputs),
        TEST(any_and_all_stop_early),  TEST(any_and_all_stop_early_among_tiles),
        TEST(transposed_operands),
    };
    return run_client_tests(tests, LENGTH(tests), argc, argv);
}
