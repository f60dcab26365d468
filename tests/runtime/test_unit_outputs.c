/* Programs with several outputs, from the planner to the kernel. The language has no way yet to ask
 * for more than one, so these tests add to a parsed program's list. */
#include <string.h>

#include "codegen/compile.h"
#include "ops/expr/parse.h"
#include "ops/plan/planner.h"
#include "runtime/launch.h"
#include "tests/support/check.h"

static struct program program;
static struct request request;
static struct plan plan;
static struct launch launch;

/* The outputs are the expression's, and then each call of `function`. */
static void start(const char *text, const char *function)
{
    static const char *const names[] = { "x", "y" };
    struct error err;
    CHECK_THAT(program_of_expression(&program, text, names, LENGTH(names), &err), "%s",
               err.message);
    for (int i = 0; i < program.n_steps - 1; i++) {
        const struct step *step = &program.steps[i];
        if (step->kind == STEP_CALL &&
            strcmp(step->call.primitive->function ?: "", function) == 0) {
            program.output_names[program.n_outputs] = function;
            program.outputs[program.n_outputs++] = (uint8_t)i;
        }
    }
    request_of_program(&request, &program, RULES_NUMPY);
    request.has_outs = true;
    request.inputs[0].kind = request.inputs[1].kind = INPUT_TENSOR;
}

static void place(struct view *view, enum dtype dtype, void *data, const int64_t *shape,
                  bool is_transposed)
{
    int64_t size = dtype_size(dtype), strides[] = { size, shape[0] * size };
    struct error err;
    CHECK(view_init(view, dtype, 2, shape, is_transposed ? strides : NULL, &err));
    view->data = data;
}

static bool run(int n_threads, struct error *err)
{
    if (!plan_make(&plan, &request, err) || !launch_init(&launch, &plan, &request, err))
        return false;
    struct kernel_key key;
    launch.key.target.isa = isa_of_host();
    AUTO_TEXT struct text image = { 0 };
    CHECK_THAT(key_decode(&key, &launch.key, key_size(&launch.key), err) &&
                   compile_image(&key, &image, err),
               "%s", err->message);
    AUTO_CLOSE int fd = memfd_new_constant("image", image.data, image.size, err);
    AUTO_KERNEL struct kernel *kernel = kernel_load(&key, fd, err);
    CHECK_THAT(kernel, "%s", err->message);
    struct addresses addresses;
    addresses_init(&addresses, &request);
    int64_t unused;
    return launch_run(&launch, kernel, &addresses, &(struct launch_limits){ n_threads }, &unused,
                      err);
}

enum { TRANSPOSED_INPUT = 1, TRANSPOSED_OUTPUT = 2, IN_PLACE = 4, SHIFTED = 8, N_WAYS = 12 };

/* The first output is the smaller of x and y, the second whether that is x, and the third whether y
 * is positive, as floats. It may lie on x, or one element past it. */
static void check_three_outputs(const int64_t *shape, int way)
{
    int64_t n = shape[0] * shape[1];
    AUTO_FREE float *memory = calloc(5 * (size_t)n + 1, sizeof *memory);
    AUTO_FREE bool *is_x = calloc((size_t)n, 1);
    CHECK(memory && is_x);
    float *x = memory, *y = x + n + 1, *kept = y + n, *is_positive = kept + n;
    float *smaller = way & IN_PLACE ? x : way & SHIFTED ? x + 1 : is_positive + n;
    for (int64_t i = 0; i < n; i++) {
        kept[i] = x[i] = (float)(random_bits() % 9) - 4;
        y[i] = (float)(random_bits() % 9) - 4;
    }
    start("where((x < y) | (0 < y) & false, x, y)", "less");
    CHECK(program.n_outputs == 3);
    place(&request.inputs[0].view, DTYPE_FLOAT32, x, shape, false);
    place(&request.inputs[1].view, DTYPE_FLOAT32, y, shape, way & TRANSPOSED_INPUT);
    place(&request.outs[0], DTYPE_FLOAT32, smaller, shape, false);
    place(&request.outs[1], DTYPE_BOOL, is_x, shape, way & TRANSPOSED_OUTPUT);
    place(&request.outs[2], DTYPE_FLOAT32, is_positive, shape, false);
    struct error err;
    CHECK_THAT(run(2, &err), "%s", err.message);

    for (int64_t i = 0; i < n; i++) {
        int64_t transposed = i % shape[1] * shape[0] + i / shape[1];
        float other = y[way & TRANSPOSED_INPUT ? transposed : i];
        CHECK_THAT(smaller[i] == (kept[i] < other ? kept[i] : other) &&
                       is_x[way & TRANSPOSED_OUTPUT ? transposed : i] == (kept[i] < other) &&
                       is_positive[i] == (other > 0),
                   "element %lld", (long long)i);
    }
}

static void one_kernel_stores_every_output(void)
{
    static const int64_t shapes[][2] = { { 1, 1 }, { 1, 45 }, { 33, 70 }, { 600, 1001 } };
    for (int i = 0; i < LENGTH(shapes); i++) {
        for (int way = 0; way < N_WAYS; way++) {
            describe_case("shape %s, way %d", list_text(2, shapes[i]).chars, way);
            check_three_outputs(shapes[i], way);
        }
    }
}

static float small[9];

static void start_small(const char *text, const char *function)
{
    static const int64_t shape[] = { 1, 4 };
    start(text, function);
    for (int i = 0; i < 2; i++) {
        place(&request.inputs[i].view, DTYPE_FLOAT32, small, shape, false);
        place(&request.outs[i], DTYPE_FLOAT32, small + 4 + i, shape, false);
    }
}

static void outputs_that_overlap_are_refused(void)
{
    struct error err;
    start_small("~(x < y)", "less");
    CHECK(!run(1, &err));
    CHECK_THAT(strstr(err.message, "outputs 0 and 1 overlap"), "%s", err.message);
    for (int i = 0; i < LENGTH(small); i++)
        CHECK(small[i] == 0);
}

static void a_sink_that_needs_its_own_kernel_is_refused(void)
{
    struct error err;
    start_small("masked_select(x, x < y)", "less");
    CHECK(!run(1, &err));
    CHECK_THAT(strstr(err.message, "masked_select must be the only output"), "%s", err.message);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        TEST(one_kernel_stores_every_output),
        TEST(outputs_that_overlap_are_refused),
        TEST(a_sink_that_needs_its_own_kernel_is_refused),
    };
    compile_init();
    return run_tests(tests, LENGTH(tests), argc, argv);
}
