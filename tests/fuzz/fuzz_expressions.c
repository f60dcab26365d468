/* An expression is parsed and planned. The worker must then take the key that the planner made. */
#include "ops/expr/parse.h"
#include "ops/plan/planner.h"
#include "runtime/launch.h"
#include "tests/fuzz/fuzz.h"

/* A tensor of each dtype, in their order; then one of rank 0, and two scalars. */
static const char *const names[] = { "m",   "i8",  "i16",  "i32", "i64", "u8", "u16", "u32",
                                     "u64", "f16", "bf16", "f32", "f64", "z",  "n",   "r" };

static void describe_inputs(struct request *request)
{
    static const int64_t extents[][2] = { { 3, 16 }, { 1, 16 }, { 3, 1 }, { 3, 16 } };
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct program program;
    static struct request request;
    static struct plan plan;
    static struct launch launch;
    AUTO_FREE char *text = strndup((const char *)data, size);
    struct error err = { 0 };
    if (!program_of_expression(&program, text, names, COUNT_OF(names), &err)) {
        fuzz_refused(&err);
        return 0;
    }
    for (enum rules rules = RULES_NUMPY; rules <= RULES_TORCH; rules++) {
        request_of_program(&request, &program, rules);
        describe_inputs(&request);
        struct kernel_key key;
        if (!plan_make(&plan, &request, &err) || !launch_init(&launch, &plan, &request, &err)) {
            fuzz_refused(&err);
        } else if (!plan_is_empty(&plan)) {
            REQUIRE(key_decode(&key, &launch.key, key_size(&launch.key), &err), "%s", err.message);
            fuzz_accepted();
        }
    }
    return 0;
}
