/* Usage: sweep STRIDE [FUNCTION]...
 * Prints the largest error of each function, with FMA and without, and fails if one passes 2 ULP.
 * A function of one float32 is tried on every STRIDEth value. The others are tried on 2^28 / STRIDE
 * random arguments. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "codegen/compile.h"
#include "tests/codegen/maths/probe.h"
#include "tests/support/check.h"

struct worst {
    double error, x, y;
};

static void find_worst(const struct probe *probe, const union batch args[2],
                       const struct truth *truths, struct worst *worst)
{
    static union batch results;
    enum dtype dtype = probe->dtype;
    probe_run(probe, args, &results);
    for (int i = 0; i < BATCH; i++) {
        double error = error_of(batch_get(&results, dtype, i), dtype, truths[i]);
        if (error > worst->error)
            *worst = (struct worst){ error, batch_get(&args[0], dtype, i),
                                     batch_get(&args[1], dtype, i) };
    }
}

static bool sweep(enum function function, enum dtype dtype, int64_t stride)
{
    struct probe probes[] = { { function, dtype, isa_of_host(), 16 },
                              { function, dtype, ISA_SSE2, 16 } };
    struct worst worsts[LENGTH(probes)] = { 0 };
    for (int k = 0; k < LENGTH(probes); k++)
        probe_init(&probes[k]);

    bool is_in_order = dtype == DTYPE_FLOAT32 && functions[function].n_args == 1;
    for (int64_t first = 0; first < INT64_C(1) << (is_in_order ? 32 : 28);
         first += stride * BATCH) {
        static union batch args[2];
        static struct truth truths[BATCH];
        for (int i = 0; is_in_order && i < BATCH; i++)
            memcpy(&args[0].float32[i], &(uint32_t){ (uint32_t)(first + i * stride) }, 4);
        if (!is_in_order)
            random_arguments(function, dtype, args);
        find_truths(function, dtype, args, truths);
        for (int k = 0; k < LENGTH(probes) && probes[k].code; k++)
            find_worst(&probes[k], args, truths, &worsts[k]);
    }

    bool ok = true;
    for (int k = 0; k < LENGTH(probes) && probes[k].code; k++) {
        printf("%-9s %s %-12s %.3f ULP at %a", functions[function].name, dtypes[dtype].name,
               isas[probes[k].isa].name, worsts[k].error, worsts[k].x);
        if (functions[function].n_args == 2)
            printf(", %a", worsts[k].y);
        puts(worsts[k].error <= 2 ? "" : "  TOO LARGE");
        ok &= worsts[k].error <= 2;
        probe_fini(&probes[k]);
    }
    fflush(stdout);
    return ok;
}

static enum function function_named(const char *name)
{
    enum function function = 0;
    while (function < N_FUNCTIONS && strcmp(name, functions[function].name) != 0)
        function++;
    CHECK_THAT(function < N_FUNCTIONS && functions[function].is_approximate,
               "%s is not an approximate function", name);
    return function;
}

int main(int argc, char **argv)
{
    int64_t stride = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    CHECK_THAT(stride > 0 && stride <= INT32_MAX, "usage: sweep STRIDE [FUNCTION]...");
    bool is_named[N_FUNCTIONS] = { 0 }, ok = true;
    for (int i = 2; i < argc; i++)
        is_named[function_named(argv[i])] = true;
    compile_init();
    for (enum function function = 0; function < N_FUNCTIONS; function++) {
        if (argc > 2 ? !is_named[function] : !functions[function].is_approximate)
            continue;
        ok &= sweep(function, DTYPE_FLOAT32, stride);
        ok &= sweep(function, DTYPE_FLOAT64, stride);
    }
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
