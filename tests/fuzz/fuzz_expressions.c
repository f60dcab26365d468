/* An expression is parsed and planned. The worker must then take each key that the planner made. */
#include "ops/expr/parse.h"
#include "runtime/launches.h"
#include "tests/fuzz/fuzz.h"

/* A tensor of each dtype, in their order; then one of rank 0, and two scalars. */
static const char *const names[] = { "m",   "i8",  "i16",  "i32", "i64", "u8", "u16", "u32",
                                     "u64", "f16", "bf16", "f32", "f64", "z",  "n",   "r" };

static void describe_inputs(struct request *request, int64_t n_rows)
{
    const int64_t extents[][2] = { { n_rows, 16 }, { 1, 16 }, { n_rows, 1 }, { n_rows, 16 } };
    struct error err;
    int i = 0;
    for (; i < N_DTYPES; i++) {
        bool is_rank_0 = i == N_DTYPES - 1;
        request->inputs[i].kind = INPUT_TENSOR;
        view_init(&request->inputs[i].view, is_rank_0 ? DTYPE_FLOAT64 : i + 1, is_rank_0 ? 0 : 2,
                  extents[i % COUNT_OF(extents)], NULL, &err);
    }
    request->inputs[i++] = (struct input){ INPUT_SCALAR, .scalar = scalar_integer(-300) };
    request->inputs[i] = (struct input){ INPUT_SCALAR, .scalar = scalar_real(0.1) };
}

/* The limits of a kernel are the planner's affair, so it may never be the one to refuse. */
static void plan(const struct request *request)
{
    static struct launches launches;
    struct error err = { 0 };
    bool ok = launches_init(&launches, request, &err);
    REQUIRE(ok || !strstr(err.message, "one kernel"), "%s", err.message);
    for (int i = 0; ok && i < launches.n; i++) {
        const struct kernel_key *made = &launches.all[i].launch.key;
        struct kernel_key key;
        REQUIRE(!launches_need_kernel(&launches, i) || key_decode(&key, made, key_size(made), &err),
                "%s", err.message);
    }
    launches_fini(&launches);
    if (ok)
        fuzz_accepted();
    else
        fuzz_refused(&err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct program program;
    static struct request request;
    AUTO_FREE char *text = strndup((const char *)data, size);
    struct error err = { 0 };
    bool ok = program_of_expression(&program, text, names, COUNT_OF(names), &err);
    if (!ok)
        fuzz_refused(&err);
    for (int i = 0; ok && i < 2 * N_RULES; i++) {
        request_of_program(&request, &program, i % N_RULES);
        describe_inputs(&request, i < N_RULES ? 3 : 100003); /* the second are sliced */
        plan(&request);
    }
    program_fini(&program);
    return 0;
}
