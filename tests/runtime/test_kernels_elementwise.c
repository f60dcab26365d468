/* Operators between tensors, logic, classes and choices, bit for bit against the reference. Run for
 * each instruction set. */
#include <math.h>

#include "tests/support/array.h"
#include "tests/support/client.h"
#include "tests/support/reference.h"

static void run_comparison(const struct comparison *comparison, opkiln_rules rules, struct array *x,
                           struct array *y, struct dims dims)
{
    opkiln_dtype a = x->tensor.dtype, b = y->tensor.dtype;
    CHECKED struct array *out = array_new(OPKILN_BOOL, dims, DENSE);
    for (int64_t i = 0; i < out->n_elems; i++)
        array_expect(out, i,
                     comparison->holds(value_beside(rules, a, array_at(x, dims, i), b),
                                       value_beside(rules, b, array_at(y, dims, i), a)));
    run_under(rules, REQUEST(comparison->op, &out->tensor, value_from(x), value_from(y)));
}

/* Half of them are x's, as nearly as the dtype allows: else few would be equal. */
static struct array *array_near(const struct array *x, opkiln_dtype dtype)
{
    struct array *y = array_new(dtype, x->dims, DENSE);
    for (int64_t i = 0; i < y->n_elems; i += 2)
        array_set(y, i, converted(x->tensor.dtype, array_at(x, x->dims, i), dtype));
    return y;
}

/* The pairs take the relations in turn. Those of one dtype, or of mixed signs at 64 bits, take all.
 */
static void every_pair_of_dtypes_compared(void)
{
    int turn = 0;
    FOR_EACH_DTYPE (a) {
        CHECKED struct array *x = array_new(a, DIMS(395), DENSE);
        FOR_EACH_DTYPE (b) {
            CHECKED struct array *y = array_near(x, b);
            bool takes_all = a == b || (a == OPKILN_INT64 && b == OPKILN_UINT64);
            for (int k = takes_all ? N_COMPARISONS : 1; k > 0; k--) {
                const struct comparison *comparison = &comparisons[turn++ % N_COMPARISONS];
                describe_case("%s of %s and %s", comparison->op, opkiln_dtype_name(a),
                              opkiln_dtype_name(b));
                run_comparison(comparison, OPKILN_RULES_NUMPY, x, y, x->dims);
                run_comparison(comparison, OPKILN_RULES_TORCH, x, y, x->dims);
            }
        }
    }
}

static void comparisons_that_broadcast(void)
{
    const struct dims whole = DIMS(3, 5, 77),
                      parts[] = { DIMS(1), DIMS(77), DIMS(5, 1), DIMS(3, 1, 77) };
    for (int i = 0; i < LENGTH(widths) * LENGTH(parts); i++) {
        describe_case("case %d", i);
        CHECKED struct array *x =
            array_new(widths[i % LENGTH(widths)], whole, random_bits() % N_ARRANGEMENTS);
        CHECKED struct array *y = array_new(x->tensor.dtype, parts[i / LENGTH(widths)], DENSE);
        run_comparison(&comparisons[4], OPKILN_RULES_NUMPY, x, y, whole);
    }
}

/* Whether the operator holds of two values, or of the first alone. */
static bool predicate(int number, long double x, long double y)
{
    const bool answers[] = { x != 0 && y != 0, x != 0 || y != 0, (x != 0) != (y != 0), x == 0,
                             isnan(x),         isinf(x),         isfinite(x) };
    return answers[number];
}

static void logic_and_classes_of_every_dtype(void)
{
    static const char *const ops[] = { "LogicalAnd", "LogicalOr", "LogicalXor", "LogicalNot",
                                       "IsNan",      "IsInf",     "IsFinite" };
    FOR_EACH_DTYPE (dtype) {
        CHECKED struct array *x = array_new(dtype, DIMS(971), DENSE);
        CHECKED struct array *y = mask_new(OPKILN_BOOL, x->dims, DENSE, 50);
        for (int k = 0; k < LENGTH(ops); k++) {
            describe_case("%s of %s", ops[k], opkiln_dtype_name(dtype));
            CHECKED struct array *out = array_new(OPKILN_BOOL, x->dims, DENSE);
            for (int64_t i = 0; i < x->n_elems; i++)
                array_expect(out, i,
                             predicate(k, value_of(dtype, array_at(x, x->dims, i)),
                                       array_at(y, y->dims, i)));
            opkiln_request request = REQUEST(ops[k], &out->tensor, value_from(x), value_from(y));
            request.n_inputs = k < 3 ? 2 : 1;
            run_under(OPKILN_RULES_NUMPY, request);
        }
    }
}

static void run_select(opkiln_rules rules, struct array *mask, struct array *x, struct array *y,
                       struct array *out)
{
    for (int64_t i = 0; i < out->n_elems; i++) {
        const struct array *from = array_at(mask, out->dims, i) ? x : y;
        array_expect(
            out, i, converted(from->tensor.dtype, array_at(from, out->dims, i), out->tensor.dtype));
    }
    run_under(rules,
              REQUEST("Select", &out->tensor, value_from(mask), value_from(x), value_from(y)));
}

/* Each conversion shows in the output here, where a comparison could hide a wrong one. */
static void every_conversion_that_select_makes(void)
{
    CHECKED struct array *mask = mask_new(OPKILN_BOOL, DIMS(715), DENSE, 50);
    FOR_EACH_DTYPE (a) {
        CHECKED struct array *x = array_new(a, mask->dims, DENSE);
        for (opkiln_dtype b = a; b <= OPKILN_FLOAT64; b++) {
            CHECKED struct array *y = array_new(b, mask->dims, DENSE);
            for (opkiln_rules rules = 0; rules <= OPKILN_RULES_TORCH; rules++) {
                describe_case("%s or %s, rules %d", opkiln_dtype_name(a), opkiln_dtype_name(b),
                              rules);
                CHECKED struct array *out = array_new(promoted(rules, a, b), mask->dims, DENSE);
                run_select(rules, mask, x, y, out);
            }
        }
    }
}

/* PyTorch narrows a tensor of rank 0 to the other's dtype. */
static void every_float16_widened_and_narrowed(void)
{
    CHECKED struct array *halves = array_new(OPKILN_FLOAT16, DIMS(1 << 16), DENSE);
    CHECKED struct array *wide = array_new(OPKILN_FLOAT32, halves->dims, DENSE);
    CHECKED struct array *always = mask_new(OPKILN_BOOL, DIMS(1), DENSE, 100);
    for (int64_t i = 0; i < halves->n_elems; i++)
        array_set(halves, i, (uint64_t)i);
    run_select(OPKILN_RULES_NUMPY, always, halves, wide, wide);

    for (int i = 0; i < 4000; i++) {
        opkiln_dtype dtype = i % 2 ? OPKILN_FLOAT16 : OPKILN_BFLOAT16;
        /* At, just under and just over the midpoint of two neighbours. */
        uint64_t low = i < 200 ? bits_of(dtype, INFINITY) - 1
                               : random_bits() % bits_of(dtype, INFINITY) >> i % 9;
        long double step = value_of(dtype, low + (i >= 200)) - value_of(dtype, low - (i < 200));
        CHECKED struct array *one = array_new(OPKILN_FLOAT32, (struct dims){ 0 }, DENSE);
        CHECKED struct array *out = array_new(dtype, DIMS(1), DENSE);
        array_set(one, 0,
                  bits_of(OPKILN_FLOAT32, (i & 4 ? 1 : -1) * (value_of(dtype, low) + step / 2)) +
                      random_bits() % 3 - 1);
        describe_case("float32 %#x to %s", (unsigned)array_at(one, one->dims, 0),
                      opkiln_dtype_name(dtype));
        run_select(OPKILN_RULES_TORCH, always, one, out, out);
    }
}

/* Just off the midpoint of two float32s, by less than a float64 can tell. */
static void a_long_integer_is_rounded_once(void)
{
    CHECKED struct array *always = mask_new(OPKILN_BOOL, DIMS(1), DENSE, 100);
    CHECKED struct array *out = array_new(OPKILN_FLOAT32, DIMS(715), DENSE);
    for (int is_signed = 0; is_signed < 2; is_signed++) {
        CHECKED struct array *x =
            array_new(is_signed ? OPKILN_INT64 : OPKILN_UINT64, out->dims, DENSE);
        for (int64_t i = 0; i < x->n_elems; i++) {
            uint64_t midpoint = (random_bits() >> 39 | 1 << 24 | 1) << (39 - is_signed - i % 16);
            uint64_t near = midpoint + random_bits() % 3 - 1;
            array_set(x, i, is_signed && i % 5 < 2 ? -near : near);
        }
        describe_case("%s to float32", opkiln_dtype_name(x->tensor.dtype));
        run_select(OPKILN_RULES_TORCH, always, x, out, out);
    }
}

static void fills_in_every_layout(void)
{
    const struct dims *dims;
    int n_dims = edge_dims(&dims);
    for (int i = 0; i < LENGTH(widths) * n_dims * N_ARRANGEMENTS; i++) {
        opkiln_dtype dtype = widths[i % LENGTH(widths)];
        int shape = i / LENGTH(widths) % n_dims, arrangement = i / LENGTH(widths) / n_dims;
        describe_case("%s, shape %d, arrangement %d", opkiln_dtype_name(dtype), shape, arrangement);
        CHECKED struct array *x = array_new(dtype, dims[shape], arrangement);
        CHECKED struct array *mask = mask_new(OPKILN_UINT8, x->dims, DENSE, 50);
        for (int64_t k = 0; k < x->n_elems; k++)
            if (array_at(mask, x->dims, k))
                array_expect(x, k, bits_of(dtype, 7));
        run_under(OPKILN_RULES_NUMPY, REQUEST("MaskedFill", &x->tensor, value_from(x),
                                              value_from(mask), opkiln_int(7)));
    }
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        TEST(every_pair_of_dtypes_compared),
        TEST(comparisons_that_broadcast),
        TEST(logic_and_classes_of_every_dtype),
        TEST(every_conversion_that_select_makes),
        TEST(every_float16_widened_and_narrowed),
        TEST(a_long_integer_is_rounded_once),
        TEST(fills_in_every_layout),
    };
    return run_client_tests(tests, LENGTH(tests), argc, argv);
}
