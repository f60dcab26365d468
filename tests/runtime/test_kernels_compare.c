/* Comparisons with a scalar, bit for bit against the reference. Run for each instruction set. */
#include "tests/support/array.h"
#include "tests/support/client.h"
#include "tests/support/reference.h"

static const struct comparison *const greater_equal = &comparisons[3];

static void run_comparison(const struct comparison *comparison, opkiln_rules rules, struct array *x,
                           opkiln_value scalar, struct array *out, uint32_t flags)
{
    for (int64_t i = 0; i < x->n_elems; i++) {
        bool holds = compare_with_scalar(comparison, rules, x->tensor.dtype,
                                         array_at(x, x->dims, i), scalar);
        array_expect(out, i, bits_of(out->tensor.dtype, holds));
    }
    opkiln_request request = REQUEST(comparison->op, &out->tensor, value_from(x), scalar);
    request.rules = rules;
    request.flags = flags;
    CHECK_OK(opkiln_run(client, &request));
}

static void run_isin(opkiln_rules rules, struct array *x, opkiln_value member, bool invert)
{
    CHECKED struct array *out = array_new(OPKILN_BOOL, x->dims, DENSE);
    for (int64_t i = 0; i < x->n_elems; i++)
        array_expect(out, i,
                     is_the_member(rules, x->tensor.dtype, array_at(x, x->dims, i), member) !=
                         invert);
    opkiln_attr attrs[] = { { "invert", opkiln_bool(invert) },
                            { "assume_unique", opkiln_bool(random_bits() & 1) } };
    opkiln_request request = REQUEST("IsIn", &out->tensor, value_from(x), member);
    request.rules = rules;
    request.attrs = attrs;
    request.n_attrs = LENGTH(attrs);
    CHECK_OK(opkiln_run(client, &request));
}

/* A `count` of -1 leaves the attribute out. */
static void run_packed(const struct comparison *comparison, opkiln_rules rules, struct array *x,
                       opkiln_value scalar, int64_t count, enum arrangement arrangement)
{
    int64_t n = count < 0 ? x->n_elems : count;
    CHECKED struct array *out = array_new(OPKILN_UINT8, DIMS((x->n_elems + 7) / 8), arrangement);
    uint64_t byte = 0;
    for (int64_t i = 0; i < n; i++) {
        uint64_t holds = compare_with_scalar(comparison, rules, x->tensor.dtype,
                                             array_at(x, x->dims, i), scalar);
        byte = (i % 8 ? byte : 0) | holds << i % 8;
        array_expect(out, i / 8, byte);
    }
    opkiln_attr attrs[] = { { "cmp_mode", opkiln_string(comparison->mode) },
                            { "count", opkiln_int(count) } };
    opkiln_request request = REQUEST("CompareScalar", &out->tensor, value_from(x), scalar);
    request.rules = rules;
    request.attrs = attrs;
    request.n_attrs = count < 0 ? 1 : 2;
    CHECK_OK(opkiln_run(client, &request));
}

static void every_operator_dtype_and_scalar(void)
{
    const opkiln_value *scalars;
    int n_scalars = edge_scalars(&scalars);
    FOR_EACH_DTYPE (dtype) {
        CHECKED struct array *x = array_new(dtype, DIMS(395), DENSE);
        for (int i = 0; i < 2 * n_scalars; i++) {
            opkiln_rules rules = i % 2;
            for (int k = 0; k < N_COMPARISONS; k++) {
                describe_case("%s of %s, scalar %d, rules %d", comparisons[k].op,
                              opkiln_dtype_name(dtype), i / 2, rules);
                CHECKED struct array *out = array_new(OPKILN_BOOL, x->dims, DENSE);
                run_comparison(&comparisons[k], rules, x, scalars[i / 2], out, 0);
                run_packed(&comparisons[k], rules, x, scalars[i / 2], -1, DENSE);
            }
            describe_case("IsIn of %s, scalar %d, rules %d", opkiln_dtype_name(dtype), i / 2,
                          rules);
            run_isin(rules, x, scalars[i / 2], false);
            run_isin(rules, x, scalars[i / 2], true);
        }
    }
}

static void every_value_of_the_half_floats(void)
{
    static const double scalars[] = { 0.0, -0.0, 0x1p-24, -0.1, 2049, 1e39 };
    for (opkiln_dtype dtype = OPKILN_FLOAT16; dtype <= OPKILN_BFLOAT16; dtype++) {
        CHECKED struct array *x = array_new(dtype, DIMS(1 << 16), DENSE);
        for (int64_t i = 0; i < x->n_elems; i++)
            array_set(x, i, (uint64_t)i);
        for (int i = 0; i < N_COMPARISONS * LENGTH(scalars); i++) {
            const struct comparison *comparison = &comparisons[i % N_COMPARISONS];
            double scalar = scalars[i / N_COMPARISONS];
            describe_case("%s of %s and %a", comparison->op, opkiln_dtype_name(dtype), scalar);
            CHECKED struct array *out = array_new(OPKILN_BOOL, x->dims, DENSE);
            run_comparison(comparison, OPKILN_RULES_NUMPY, x, opkiln_float(scalar), out, 0);
        }
    }
}

static void every_output_dtype_and_in_place(void)
{
    FOR_EACH_DTYPE (dtype) {
        CHECKED struct array *x = array_new(dtype, DIMS(139), DENSE);
        FOR_EACH_DTYPE (out_dtype) {
            describe_case("%s into %s", opkiln_dtype_name(dtype), opkiln_dtype_name(out_dtype));
            CHECKED struct array *out = array_new(out_dtype, x->dims, DENSE);
            run_comparison(greater_equal, OPKILN_RULES_NUMPY, x, opkiln_int(1), out, 0);
        }
        describe_case("%s in place", opkiln_dtype_name(dtype));
        run_comparison(greater_equal, OPKILN_RULES_NUMPY, x, opkiln_int(1), x, 0);
    }
}

/* One dtype for each way that an element is compared. */
static const opkiln_dtype kinds[] = { OPKILN_UINT8, OPKILN_FLOAT16, OPKILN_FLOAT32, OPKILN_INT64 };

static void every_layout(void)
{
    const struct dims *dims;
    int n_dims = edge_dims(&dims);
    for (int i = 0; i < LENGTH(kinds) * n_dims * N_ARRANGEMENTS; i++) {
        opkiln_dtype dtype = kinds[i % LENGTH(kinds)];
        int shape = i / LENGTH(kinds) % n_dims, from = i / LENGTH(kinds) / n_dims;
        CHECKED struct array *x = array_new(dtype, dims[shape], from);
        for (int to = 0; to < N_ARRANGEMENTS; to++) {
            describe_case("%s, shape %d, arrangement %d to %d", opkiln_dtype_name(dtype), shape,
                          from, to);
            CHECKED struct array *out = array_new(OPKILN_BOOL, x->dims, to);
            run_comparison(greater_equal, OPKILN_RULES_NUMPY, x, opkiln_int(2), out, 0);
            run_packed(greater_equal, OPKILN_RULES_NUMPY, x, opkiln_int(2), -1, to);
        }
    }
}

static void every_count_of_packed_bits(void)
{
    for (int arrangement = 0; arrangement < N_ARRANGEMENTS; arrangement++) {
        CHECKED struct array *x = array_new(OPKILN_FLOAT32, DIMS(2, 3, 75), arrangement);
        for (int64_t count = 0; count <= x->n_elems; count++) {
            describe_case("count %d, arrangement %d", (int)count, arrangement);
            run_packed(greater_equal, OPKILN_RULES_NUMPY, x, opkiln_float(0.5), count, DENSE);
        }
    }
}

static void static_shapes(void)
{
    const struct dims *dims;
    for (int shape = edge_dims(&dims) - 1; shape >= 0; shape--) {
        describe_case("shape %d", shape);
        CHECKED struct array *x = array_new(OPKILN_FLOAT32, dims[shape], PADDED_ROWS);
        CHECKED struct array *out = array_new(OPKILN_BOOL, x->dims, DENSE);
        run_comparison(greater_equal, OPKILN_RULES_NUMPY, x, opkiln_int(1), out,
                       OPKILN_STATIC_SHAPE);
    }
}

/* Large enough for two threads, with rows that chunks cut at odd places. */
static void large_tensors(void)
{
    const struct dims dims[] = { DIMS(600011), DIMS(9, 70001), DIMS(3, 6007, 37) };
    for (int shape = 0; shape < LENGTH(dims); shape++) {
        describe_case("shape %d", shape);
        CHECKED struct array *x = array_new(OPKILN_INT64, dims[shape], PADDED_ROWS);
        CHECKED struct array *out = array_new(OPKILN_BOOL, x->dims, DENSE);
        run_comparison(greater_equal, OPKILN_RULES_NUMPY, x, opkiln_int(200), out, 0);
        run_packed(greater_equal, OPKILN_RULES_NUMPY, x, opkiln_int(200), x->n_elems - 5, DENSE);
    }
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        TEST(every_operator_dtype_and_scalar),
        TEST(every_value_of_the_half_floats),
        TEST(every_output_dtype_and_in_place),
        TEST(every_layout),
        TEST(every_count_of_packed_bits),
        TEST(static_shapes),
        TEST(large_tensors),
    };
    return run_client_tests(tests, LENGTH(tests), argc, argv);
}
