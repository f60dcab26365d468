/* The maths functions link for every instruction set. On those at hand they keep their bound, and
 * their bits depend on nothing but the arguments and whether there is FMA. */
#include <string.h>

#include "base/cleanup.h"
#include "codegen/compile.h"
#include "tests/codegen/maths/probe.h"
#include "tests/support/check.h"

enum { N_BATCHES = 4 };

struct trial {
    union batch args[N_BATCHES][2];
    struct truth truths[N_BATCHES][BATCH];
    /* Without FMA and with it, from the first probe of each kind that ran. */
    bool has_results[2];
    union batch results[2][N_BATCHES];
};

static void check_probe(struct trial *trial, struct probe settings)
{
    AUTO(probe_fini) struct probe probe = settings;
    probe_init(&probe);
    enum dtype dtype = probe.dtype;
    bool has_fma = isas[probe.isa].has_fma;
    for (int k = 0; probe.code && k < N_BATCHES; k++) {
        static union batch results;
        probe_run(&probe, trial->args[k], &results);
        if (!trial->has_results[has_fma])
            trial->results[has_fma][k] = results;
        for (int i = 0; i < BATCH; i++) {
            double result = batch_get(&results, dtype, i);
            double before = batch_get(&trial->results[has_fma][k], dtype, i);
            double error = error_of(result, dtype, trial->truths[k][i]);
            CHECK_THAT(error <= 2 && is_same(result, before),
                       "at %a, %a it gives %a, which errs by %g ULP; the first probe gave %a",
                       batch_get(&trial->args[k][0], dtype, i),
                       batch_get(&trial->args[k][1], dtype, i), result, error, before);
        }
    }
    trial->has_results[has_fma] |= probe.code != NULL;
}

/* A single lane has no neighbours, so to agree with it a wider probe must ignore them too. */
static void check_function(enum function function, enum dtype dtype)
{
    static struct trial trial;
    memset(trial.has_results, 0, sizeof trial.has_results);
    for (int k = 0; k < N_BATCHES; k++) {
        random_arguments(function, dtype, trial.args[k]);
        find_truths(function, dtype, trial.args[k], trial.truths[k]);
    }
    check_probe(&trial, (struct probe){ function, dtype, isa_of_host(), 1 });
    check_probe(&trial, (struct probe){ function, dtype, ISA_NEON, 1 });
    for (enum isa isa = 0; isas[isa].backend == BACKEND_CPU; isa++) {
        int lanes = isas[isa].vector_bytes / dtype_size(dtype);
        check_probe(&trial, (struct probe){ function, dtype, isa, lanes });
    }

    /* The functions share out the other widths, to keep the test short. */
    static const int widths[] = { 0, 2, 3, 7, 32, 64 };
    int turn = (int)function + (dtype == DTYPE_FLOAT64) * LENGTH(widths) / 2;
    check_probe(&trial,
                (struct probe){ function, dtype, isa_of_host(), widths[turn % LENGTH(widths)] });
    CHECK(trial.has_results[isas[isa_of_host()].has_fma]);
}

static void check_functions(enum dtype dtype)
{
    for (enum function function = 0; function < N_FUNCTIONS; function++)
        if (functions[function].is_approximate)
            check_function(function, dtype);
}

static void float32_is_within_2_ulp_and_alike_on_every_target(void)
{
    check_functions(DTYPE_FLOAT32);
}

static void float64_is_within_2_ulp_and_alike_on_every_target(void)
{
    check_functions(DTYPE_FLOAT64);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        TEST(float32_is_within_2_ulp_and_alike_on_every_target),
        TEST(float64_is_within_2_ulp_and_alike_on_every_target),
    };
    compile_init();
    return run_tests(tests, LENGTH(tests), argc, argv);
}
