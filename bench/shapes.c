/* Prepared plans with and without their extents compiled in. Prints a line for each case: its name,
 * then nanoseconds for the dynamic plan and for the static one. */
#include <opkiln.h>
#include <stdio.h>
#include <stdlib.h>

#include "timing.h"

enum { MAX_ELEMS = 1 << 20, N_ROUNDS = 40 };

static const int64_t shapes[][2] = { { 1, 7 },     { 1, 63 },    { 1, 64 },
                                     { 1, 1000 },  { 1, 65536 }, { 4096, 12 },
                                     { 4096, 31 }, { 512, 100 }, { 1024, 1024 } };

static _Alignas(64) float x[MAX_ELEMS], y[MAX_ELEMS];
static _Alignas(64) bool masks[2][MAX_ELEMS];

static void check(opkiln_status status)
{
    if (status != OPKILN_OK)
        require(false, opkiln_last_error());
}

/* Each row of `x` against one row, so that rows do not merge. */
static void measure(opkiln_client *client, const int64_t shape[2])
{
    opkiln_tensor rows = OPKILN_TENSOR(OPKILN_FLOAT32, x, 2, shape);
    opkiln_tensor row = OPKILN_TENSOR(OPKILN_FLOAT32, y, 1, shape + 1);
    opkiln_tensor out = OPKILN_TENSOR(OPKILN_BOOL, masks[0], 2, shape);
    opkiln_value inputs[] = { opkiln_tensor_value(&rows), opkiln_tensor_value(&row) };
    opkiln_request request = OPKILN_REQUEST("GreaterEqual", inputs, 2, &out);
    opkiln_plan *plans[2];
    check(opkiln_prepare(client, &request, &plans[0]));
    request.flags = OPKILN_STATIC_SHAPE;
    check(opkiln_prepare(client, &request, &plans[1]));

    int64_t n_elems = shape[0] * shape[1], n_calls = 2 + (2 << 20) / (n_elems + 200);
    double best_ns[2] = { 1e18, 1e18 };
    for (int turn = 0; turn < 2 * N_ROUNDS; turn++) {
        double start_ns = now_ns();
        for (int64_t i = 0; i < n_calls; i++)
            check(opkiln_plan_run(plans[turn % 2], inputs, &out, NULL));
        double ns = (now_ns() - start_ns) / (double)n_calls;
        best_ns[turn % 2] = ns < best_ns[turn % 2] ? ns : best_ns[turn % 2];
    }
    for (int k = 0; k < 2; k++) {
        out.data = masks[1];
        for (int64_t i = 0; i < n_elems; i++)
            masks[1][i] = !(x[i] >= y[i % shape[1]]);
        check(opkiln_plan_run(plans[k], inputs, &out, NULL));
        for (int64_t i = 0; i < n_elems; i++)
            if (masks[1][i] != (x[i] >= y[i % shape[1]]))
                abort();
        opkiln_plan_free(plans[k]);
    }
    printf("[%lld,%lld] %.1f %.1f\n", (long long)shape[0], (long long)shape[1], best_ns[0],
           best_ns[1]);
}

int main(void)
{
    opkiln_options options = OPKILN_OPTIONS;
    options.threads = 1;
    opkiln_client *client;
    check(opkiln_open(&options, &client));
    for (int i = 0; i < MAX_ELEMS; i++) {
        x[i] = (float)(i * 37 % 101);
        y[i] = (float)(i * 11 % 103);
    }
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        measure(client, shapes[i]);
    opkiln_close(client);
    return 0;
}
