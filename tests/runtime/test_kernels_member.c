/* IsIn with sets, by every method, against the reference. Run for each instruction set. */
#include "tests/support/array.h"
#include "tests/support/client.h"
#include "tests/support/reference.h"

static void run_isin(opkiln_rules rules, const struct array *x, const struct array *members)
{
    opkiln_dtype a = x->tensor.dtype, b = members->tensor.dtype;
    static long double values[3000];
    CHECK(members->n_elems <= LENGTH(values));
    for (int64_t k = 0; k < members->n_elems; k++)
        values[k] = value_beside(rules, b, array_at(members, members->dims, k), a);

    opkiln_set *set;
    CHECK_OK(opkiln_set_new(client, &members->tensor, &set));
    CHECKED struct array *out = array_new(OPKILN_BOOL, x->dims, DENSE);
    CHECKED struct array *by_set = array_new(OPKILN_BOOL, x->dims, DENSE);
    for (int64_t i = 0; i < x->n_elems; i++) {
        long double value = value_beside(rules, a, array_at(x, x->dims, i), b);
        bool found = false;
        for (int64_t k = 0; k < members->n_elems && !found; k++)
            found = value == values[k];
        array_expect(out, i, found);
        array_expect(by_set, i, found);
    }
    run_under(rules, REQUEST("IsIn", &out->tensor, value_from(x), value_from(members)));
    run_under(rules, REQUEST("IsIn", &by_set->tensor, value_from(x), opkiln_set_value(set)));
    opkiln_set_free(set);
}

static void every_dtype_and_size_of_set(void)
{
    static const int sizes[] = { 0, 1, 4, 5, 8, 9, 33, 64, 65, 3000 };
    FOR_EACH_DTYPE (dtype) {
        CHECKED struct array *x = array_new(dtype, DIMS(715), DENSE);
        for (int i = 0; i < LENGTH(sizes); i++) {
            describe_case("%s in %d", opkiln_dtype_name(dtype), sizes[i]);
            CHECKED struct array *members =
                array_new(dtype, DIMS(sizes[i]), random_bits() % N_ARRANGEMENTS);
            run_isin(OPKILN_RULES_NUMPY, x, members);
        }
    }
}

static void every_pair_of_dtypes(void)
{
    FOR_EACH_DTYPE (a) {
        CHECKED struct array *x = array_new(a, DIMS(395), DENSE);
        FOR_EACH_DTYPE (b) {
            describe_case("%s in %s", opkiln_dtype_name(a), opkiln_dtype_name(b));
            CHECKED struct array *members = array_new(b, DIMS(a % 2 ? 4 : 7, 10), DENSE);
            run_isin(OPKILN_RULES_NUMPY, x, members);
            run_isin(OPKILN_RULES_TORCH, x, members);
        }
    }
}

/* Close together they get a bitmap, and far apart a hash table. Neighbours of members must miss
 * both. */
static void members_at_every_spacing(void)
{
    static const int64_t starts[] = { 0, -40, INT32_MAX - 40, INT64_MAX - 40 };
    for (int i = 0; i < 2 * LENGTH(starts) * 58; i++) {
        opkiln_dtype dtype = i % 2 ? OPKILN_INT32 : OPKILN_UINT64;
        uint64_t start = (uint64_t)starts[i / 2 % LENGTH(starts)];
        int shift = i / 2 / LENGTH(starts);
        describe_case("%s from %lld by 2^%d", opkiln_dtype_name(dtype), (long long)start, shift);
        CHECKED struct array *members = array_new(dtype, DIMS(70), DENSE);
        CHECKED struct array *x = array_new(dtype, DIMS(203), DENSE);
        for (uint64_t k = 0; k < 70; k++)
            array_set(members, (int64_t)k, start + (2 * k << shift));
        for (int64_t k = 0; k < 180; k++)
            array_set(x, k,
                      start + ((random_bits() % 144 - 2) << shift) +
                          (k % 5 == 0 ? UINT64_C(1) << 32 : 0));
        run_isin(OPKILN_RULES_NUMPY, x, members);
    }
}

/* Enough misses that some pass the filter by chance, and only the probe can refuse them. */
static void near_misses_of_a_hashed_set(void)
{
    CHECKED struct array *members = array_new(OPKILN_INT64, DIMS(99), DENSE);
    CHECKED struct array *x = array_new(OPKILN_INT64, DIMS(20000), DENSE);
    for (int64_t i = 0; i < x->n_elems; i++)
        array_set(x, i, i % 50 ? random_bits() : array_at(members, members->dims, i % 99));
    run_isin(OPKILN_RULES_NUMPY, x, members);
}

/* Members differ in only a few bits, so that some sets crowd one bucket, and some repeat a member.
 * Elements are members, or miss one by a single bit. */
static void near_misses_of_buckets(void)
{
    static const opkiln_dtype dtypes[] = { OPKILN_UINT16, OPKILN_INT32, OPKILN_UINT64 };
    static const uint64_t free_bits[] = { 0, 0x3f, 0xc000c000c000c000, 0x0101010101010101,
                                          UINT64_MAX };
    for (int i = 0; i < LENGTH(dtypes) * LENGTH(free_bits) * 4; i++) {
        opkiln_dtype dtype = dtypes[i % LENGTH(dtypes)];
        int n = 9 + (int)(random_bits() % 56);
        uint64_t base = random_bits(), varied = free_bits[i / LENGTH(dtypes) % LENGTH(free_bits)];
        describe_case("%d of %s, in bits %llx", n, opkiln_dtype_name(dtype), (long long)varied);
        CHECKED struct array *members = array_new(dtype, DIMS(n), DENSE);
        CHECKED struct array *x = array_new(dtype, DIMS(i % 2 ? 9001 : 333), DENSE);
        for (int k = 0; k < n; k++)
            array_set(members, k, base ^ (random_bits() & varied));
        for (int64_t k = 0; k < x->n_elems; k++) {
            uint64_t member = array_at(members, members->dims, (int64_t)(random_bits() % n));
            array_set(x, k, member ^ (random_bits() % 2) << random_bits() % 64);
        }
        run_isin(OPKILN_RULES_NUMPY, x, members);
    }
}

static void every_layout(void)
{
    const struct dims *dims;
    for (int shape = edge_dims(&dims) - 1; shape >= 0; shape--) {
        for (int i = 0; i < LENGTH(widths); i++) {
            describe_case("width %d, shape %d", i, shape);
            CHECKED struct array *x = array_new(widths[i], dims[shape], shape % N_ARRANGEMENTS);
            CHECKED struct array *members = array_new(widths[i], DIMS(shape % 2 ? 20 : 80), DENSE);
            run_isin(OPKILN_RULES_NUMPY, x, members);
        }
    }
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        TEST(every_dtype_and_size_of_set), TEST(every_pair_of_dtypes),
        TEST(members_at_every_spacing),    TEST(near_misses_of_a_hashed_set),
        TEST(near_misses_of_buckets),      TEST(every_layout),
    };
    return run_client_tests(tests, LENGTH(tests), argc, argv);
}
