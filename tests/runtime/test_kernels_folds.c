/* Reductions over axes, between guard pages and against plain loops. Run for each instruction set.
 */
#include "tests/support/array.h"
#include "tests/support/client.h"

/* Four folds and a store in one kernel. */
static void check_folds(struct dims dims, int axis, enum arrangement arrangement)
{
    int64_t n_results = dims.extents[!axis], n_cols = dims.extents[1];
    CHECKED struct array *x = array_new(OPKILN_INT16, dims, arrangement);
    CHECKED struct array *mask = mask_new(OPKILN_BOOL, dims, DENSE, 60);
    CHECKED struct array *sums = array_new(OPKILN_INT64, DIMS(n_results), arrangement);
    CHECKED struct array *counts = array_new(OPKILN_INT64, DIMS(n_results), DENSE);
    CHECKED struct array *least = array_new(OPKILN_INT16, DIMS(n_results), DENSE);
    CHECKED struct array *places = array_new(OPKILN_INT64, DIMS(n_results), DENSE);
    CHECKED struct array *flipped = array_new(OPKILN_INT16, dims, arrangement);
    for (int64_t result = 0; result < n_results; result++) {
        int64_t sum = 0, count = 0, lowest = INT16_MAX, highest = 0, place = -1;
        for (int64_t k = 0; k < dims.extents[axis]; k++) {
            int64_t at = axis ? result * n_cols + k : k * n_cols + result;
            int64_t value = (int16_t)array_at(x, dims, at);
            array_expect(flipped, at, (uint64_t)~value);
            lowest = value < lowest ? value : lowest;
            if (!array_at(mask, dims, at))
                continue;
            sum += value;
            count += value != 0;
            if (place < 0 || value > highest) {
                highest = value;
                place = k;
            }
        }
        array_expect(sums, result, (uint64_t)sum);
        array_expect(counts, result, (uint64_t)count);
        array_expect(least, result, (uint64_t)lowest);
        array_expect(places, result, (uint64_t)place);
    }
    opkiln_tensor outs[] = { sums->tensor, counts->tensor, least->tensor, places->tensor,
                             flipped->tensor };
    opkiln_request request =
        EXPRESSION("sum(a, c, where=b), count(a, c, where=b), min(a, c), argmax(a, c, where=b), ~a",
                   outs, value_from(x), value_from(mask), opkiln_int(axis));
    request.n_outs = LENGTH(outs);
    CHECK_OK(opkiln_run(client, &request));
}

static void folds_along_rows_and_down_columns(void)
{
    static const int64_t extents[] = { 2, 15, 16, 17, 65, 129, 300 };
    for (int i = 0; i < LENGTH(extents) * LENGTH(extents); i++) {
        struct dims dims = DIMS(extents[i / LENGTH(extents)], extents[i % LENGTH(extents)]);
        enum arrangement arrangement = i % 8 == 7 ? REVERSED : i % 2 ? UNALIGNED : PADDED_ROWS;
        for (int axis = 0; axis < 2; axis++) {
            describe_case("axis %d of [%d, %d]", axis, (int)dims.extents[0], (int)dims.extents[1]);
            check_folds(dims, axis, arrangement);
        }
    }
}

static void folds_in_several_batches_and_parts(void)
{
    check_folds(DIMS(3, 70001), 1, DENSE);
    check_folds(DIMS(3, 70001), 0, DENSE);
    check_folds(DIMS(4001, 35), 0, DENSE);
}

/* The order that kernel/fold.h gives, for one row that is one part. */
static float sum_in_lanes(const float *x, int n)
{
    enum { LANES = 16, RUN = 8 };
    double wide[LANES] = { 0 };
    for (int run = 0; run < n; run += RUN * LANES) {
        for (int lane = 0; lane < LANES; lane++) {
            float narrow = 0;
            for (int first = run; first < n && first < run + RUN * LANES; first += LANES) {
                int at = (first + LANES <= n ? first : n - LANES) + lane;
                narrow += at >= first ? x[at] : 0;
            }
            wide[lane] += narrow;
        }
    }
    for (int half = LANES / 2; half; half /= 2)
        for (int lane = 0; lane < half; lane++)
            wide[lane] += wide[lane + half];
    return (float)wide[0];
}

static void a_float_sum_has_the_same_order_on_every_target(void)
{
    static float x[3000];
    for (int64_t n = 16; n < LENGTH(x); n += 1 + n / 4) {
        describe_case("%d elements", (int)n);
        for (int i = 0; i < n; i++)
            x[i] = (float)(int32_t)random_bits() / (float)(1 << i % 19);
        float sum;
        opkiln_tensor row = OPKILN_TENSOR(OPKILN_FLOAT32, x, 1, &n),
                      out = OPKILN_TENSOR(OPKILN_FLOAT32, &sum, 0, NULL);
        CHECK_OK(opkiln_run(client, &EXPRESSION("sum(a)", &out, opkiln_tensor_value(&row))));
        CHECK(sum == sum_in_lanes(x, (int)n));
    }
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        TEST(folds_along_rows_and_down_columns),
        TEST(folds_in_several_batches_and_parts),
        TEST(a_float_sum_has_the_same_order_on_every_target),
    };
    return run_client_tests(tests, LENGTH(tests), argc, argv);
}
