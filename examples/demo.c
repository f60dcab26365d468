/* Runs four operators and checks their answers. It times each at its first use, then as a local run
 * in this process, and then as a served run in the daemon. `make demo` runs this program. */
#include <opkiln.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { N = 1 << 20, REPEATS = 200 };

static opkiln_client *client;

static void check(opkiln_status status)
{
    if (status != OPKILN_OK) {
        fprintf(stderr, "demo: %s\n", opkiln_last_error());
        exit(EXIT_FAILURE);
    }
}

/* Memory from opkiln_alloc() can be served without a copy. */
static opkiln_tensor new_tensor(opkiln_dtype dtype, const int64_t *n_elems)
{
    void *data;
    size_t size = (size_t)*n_elems * opkiln_dtype_size(dtype);
    check(opkiln_alloc(client, size, &data));
    return (opkiln_tensor)OPKILN_TENSOR(dtype, memset(data, 0, size), 1, n_elems);
}

static double best_us(const opkiln_request *request, int repeats)
{
    double best = 1e300;
    for (int i = 0; i < repeats; i++) {
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        check(opkiln_run(client, request));
        clock_gettime(CLOCK_MONOTONIC, &end);
        double us =
            (double)(end.tv_sec - start.tv_sec) * 1e6 + (double)(end.tv_nsec - start.tv_nsec) / 1e3;
        best = us < best ? us : best;
    }
    return best;
}

static void show(opkiln_request request)
{
    double first = best_us(&request, 1), local = best_us(&request, REPEATS);
    request.flags = OPKILN_SERVED;
    printf("  %-14s %9.0f us %9.0f us %9.0f us\n", request.op, first, local,
           best_us(&request, REPEATS));
}

int main(void)
{
    check(opkiln_open(NULL, &client));
    static const int64_t n_elems = N, n_bytes = N / 8;
    opkiln_tensor x = new_tensor(OPKILN_FLOAT32, &n_elems),
                  y = new_tensor(OPKILN_FLOAT32, &n_elems);
    opkiln_tensor mask = new_tensor(OPKILN_BOOL, &n_elems),
                  found = new_tensor(OPKILN_BOOL, &n_elems);
    opkiln_tensor bits = new_tensor(OPKILN_UINT8, &n_bytes);
    float *values = x.data;
    for (int i = 0; i < N; i++)
        values[i] = (float)(random() % 100);

    printf("  %-14s %12s %12s %12s\n", "", "first use", "warm, local", "warm, served");
    opkiln_value x_and_50[] = { opkiln_tensor_value(&x), opkiln_int(50) };
    show((opkiln_request)OPKILN_REQUEST("GreaterEqual", x_and_50, 2, &mask));
    show((opkiln_request)OPKILN_REQUEST("IsIn", x_and_50, 2, &found));

    opkiln_request packed = OPKILN_REQUEST("CompareScalar", x_and_50, 2, &bits);
    packed.attrs = &(opkiln_attr){ "cmp_mode", opkiln_string("LT") };
    packed.n_attrs = 1;
    show(packed);

    opkiln_value scatter[] = { opkiln_tensor_value(&x), opkiln_tensor_value(&mask),
                               opkiln_tensor_value(&x) };
    show((opkiln_request)OPKILN_REQUEST("MaskedScatter", scatter, 3, &y));

    int n_wrong = 0;
    for (int i = 0, next = 0; i < N; i++) {
        n_wrong += ((bool *)mask.data)[i] != (values[i] >= 50);
        n_wrong += ((bool *)found.data)[i] != (values[i] == 50);
        n_wrong += (((uint8_t *)bits.data)[i / 8] >> i % 8 & 1) != (values[i] < 50);
        n_wrong += ((float *)y.data)[i] != values[values[i] >= 50 ? next++ : i];
    }
    printf("  %d wrong answers in %d\n", n_wrong, 4 * N);
    opkiln_close(client);
    return n_wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
