/* Tensors too large for a cache, whose kernels prefetch and may store past it; and sets too large
 * for their slots to be sparse. Run for each instruction set. */
#include <stdlib.h>

#include "tests/support/client.h"

enum { MARGIN_BYTES = 128, UNTOUCHED = 0xa5, PERIOD_BYTES = 8 * 1021 };

/* Bytes from 0 to 3, which repeat after a period that no chunk or register divides. */
static uint8_t *new_bytes(int64_t size)
{
    uint8_t *bytes = malloc((size_t)size + PERIOD_BYTES);
    CHECK(bytes);
    for (int i = 0; i < PERIOD_BYTES; i++)
        bytes[i] = random_bits() % 4;
    for (int64_t at = PERIOD_BYTES; at < size; at += PERIOD_BYTES)
        memcpy(bytes + at, bytes, PERIOD_BYTES);
    return bytes;
}

/* Runs it into an output at each of these distances from a cache line, on one thread and on two.
 * The result repeats as its inputs do. */
static void check_stores(opkiln_request request, opkiln_dtype dtype, int64_t n, const void *period)
{
    static const int offsets[] = { 0, 40, 3 };
    int64_t size = (int64_t)opkiln_dtype_size(dtype), n_bytes = n * size,
            room = (n_bytes / 64 + 8) * 64;
    uint8_t *memory = aligned_alloc(64, (size_t)room);
    CHECK(memory);
    for (int i = 0; i < LENGTH(offsets); i++) {
        describe_case("%s, offset %d", request.op, offsets[i]);
        memset(memory, UNTOUCHED, (size_t)room);
        uint8_t *data = memory + MARGIN_BYTES + offsets[i];
        opkiln_tensor out = OPKILN_TENSOR(dtype, data, 1, &n);
        request.out = &out;
        request.threads = 1 + i % 2;
        CHECK_OK(opkiln_run(client, &request));
        for (int64_t at = 0, step = PERIOD_BYTES * size; at < n_bytes; at += step)
            CHECK(!memcmp(data + at, period, (size_t)(n_bytes - at < step ? n_bytes - at : step)));
        for (int k = 0; k < MARGIN_BYTES; k++)
            CHECK(data[-1 - k] == UNTOUCHED && data[n_bytes + k] == UNTOUCHED);
    }
    free(memory);
}

#define VECTOR(dtype, data, n) opkiln_tensor_value(&(opkiln_tensor)OPKILN_TENSOR(dtype, data, 1, n))

static void masks_past_the_caches(void)
{
    static const opkiln_dtype dtypes[] = { OPKILN_UINT8, OPKILN_UINT32, OPKILN_UINT64 };
    uint8_t *x = new_bytes(21 << 20), *y = new_bytes(21 << 20);
    for (int i = 0; i < LENGTH(dtypes); i++) {
        size_t size = opkiln_dtype_size(dtypes[i]);
        int64_t n = (20 << 20) / (int64_t)size + 77;
        bool expected[PERIOD_BYTES];
        for (int k = 0; k < PERIOD_BYTES; k++) {
            uint64_t a = 0, b = 0;
            memcpy(&a, x + k * size, size);
            memcpy(&b, y + k * size, size);
            expected[k] = a < b;
        }
        check_stores(REQUEST("Less", NULL, VECTOR(dtypes[i], x, &n), VECTOR(dtypes[i], y, &n)),
                     OPKILN_BOOL, n, expected);
    }
    free(x);
    free(y);
}

static void choices_past_the_caches(void)
{
    int64_t n = (7 << 18) + 77;
    uint8_t *mask = new_bytes(n), *x = new_bytes(8 * n), *y = new_bytes(8 * n);
    static uint64_t expected[PERIOD_BYTES];
    for (size_t k = 0; k < PERIOD_BYTES; k++)
        memcpy(&expected[k], (mask[k] ? x : y) + 8 * k, 8);
    check_stores(REQUEST("Select", NULL, VECTOR(OPKILN_UINT8, mask, &n),
                         VECTOR(OPKILN_INT64, x, &n), VECTOR(OPKILN_INT64, y, &n)),
                 OPKILN_INT64, n, expected);
    free(mask);
    free(x);
    free(y);
}

/* Selecting what was scattered gives the source back, and the rest stays. */
static void sequences_past_the_caches(void)
{
    int64_t n = (4 << 20) + 77, n_true = 0, count;
    uint8_t *mask = new_bytes(n), *source = new_bytes(n), *x = calloc((size_t)n, 1),
            *back = malloc((size_t)n);
    CHECK(x && back);
    for (int64_t i = 0; i < n; i++)
        n_true += mask[i] != 0;
    opkiln_tensor whole = OPKILN_TENSOR(OPKILN_UINT8, x, 1, &n),
                  dense = OPKILN_TENSOR(OPKILN_UINT8, back, 1, &n_true);
    CHECK_OK(opkiln_run(client, &REQUEST("MaskedScatter", &whole, opkiln_tensor_value(&whole),
                                         VECTOR(OPKILN_UINT8, mask, &n),
                                         VECTOR(OPKILN_UINT8, source, &n_true))));
    for (int64_t i = 0, next = 0; i < n; i++)
        CHECK(x[i] == (mask[i] ? source[next++] : 0));
    opkiln_request select = REQUEST("MaskedSelect", &dense, opkiln_tensor_value(&whole),
                                    VECTOR(OPKILN_UINT8, mask, &n));
    select.count = &count;
    CHECK_OK(opkiln_run(client, &select));
    CHECK(count == n_true && !memcmp(back, source, (size_t)n_true));
    free(mask);
    free(source);
    free(x);
    free(back);
}

/* An odd factor gives each number a value of its own, and the even numbers are the members. */
static void a_crowded_set(void)
{
    enum { N_MEMBERS = 8190, N = 3 * N_MEMBERS };
    static uint64_t members[N_MEMBERS], x[N];
    static bool found[N];
    const uint64_t factor = UINT64_C(0x9e3779b97f4a7c15);
    for (uint64_t i = 0; i < N; i++)
        x[i] = i * factor;
    for (size_t i = 0; i < N_MEMBERS; i++)
        members[i] = x[2 * i];
    opkiln_tensor out = OPKILN_TENSOR(OPKILN_BOOL, found, 1, (int64_t[]){ N });
    CHECK_OK(opkiln_run(client, &REQUEST("IsIn", &out, VECTOR(OPKILN_INT64, x, (int64_t[]){ N }),
                                         VECTOR(OPKILN_INT64, members, (int64_t[]){ N_MEMBERS }))));
    for (int i = 0; i < N; i++)
        CHECK_THAT(found[i] == (i % 2 == 0 && i < 2 * N_MEMBERS), "element %d", i);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        TEST(masks_past_the_caches),
        TEST(choices_past_the_caches),
        TEST(sequences_past_the_caches),
        TEST(a_crowded_set),
    };
    return run_client_tests(tests, LENGTH(tests), argc, argv);
}
