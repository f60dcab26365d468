/* Several outputs through the C API: describing them, running, and plans. */
#include "tests/support/client.h"

enum { N_ROWS = 2, N_COLS = 3 };

struct call {
    int32_t x[N_ROWS][N_COLS], rest[N_ROWS][N_COLS], kept[N_ROWS * N_COLS];
    int64_t shape[2], room, counts[2];
    opkiln_tensor input, outs[2];
    opkiln_value values[2];
    char text[80];
    opkiln_request request;
};

static void call_init(struct call *call, int32_t first, int64_t limit)
{
    static const char *const names[] = { "x", "limit" };
    *call = (struct call){ .shape = { N_ROWS, N_COLS },
                           .room = LENGTH(call->kept),
                           .counts = { -1, -1 },
                           .text = "x - min(x, 1, keepdims=true), masked_select(x, x > limit)" };
    for (int i = 0; i < N_ROWS * N_COLS; i++)
        call->x[i / N_COLS][i % N_COLS] = first + i * i;
    call->input = (opkiln_tensor)OPKILN_TENSOR(OPKILN_INT32, call->x, 2, call->shape);
    call->outs[0] = (opkiln_tensor)OPKILN_TENSOR(OPKILN_INT32, call->rest, 2, call->shape);
    call->outs[1] = (opkiln_tensor)OPKILN_TENSOR(OPKILN_INT32, call->kept, 1, &call->room);
    call->values[0] = opkiln_tensor_value(&call->input);
    call->values[1] = opkiln_int(limit);
    call->request =
        (opkiln_request)OPKILN_EXPRESSION(call->text, names, call->values, 2, call->outs);
    call->request.n_outs = 2;
    call->request.count = call->counts;
}

static void check_results(const struct call *call, int64_t n_kept)
{
    CHECK(memcmp(call->rest, (int32_t[]){ 0, 1, 4, 0, 7, 16 }, sizeof call->rest) == 0);
    CHECK(call->counts[0] == 0 && call->counts[1] == n_kept);
    CHECK(call->kept[n_kept - 1] == call->x[N_ROWS - 1][N_COLS - 1]);
}

static void all_outputs_are_described(void)
{
    struct call call;
    call_init(&call, 0, 0);
    size_t n = 0;
    CHECK_OK(opkiln_expression_outputs(call.text, &n));
    CHECK(n == 2);

    opkiln_tensor none = OPKILN_TENSOR(OPKILN_NO_DTYPE, NULL, 0, NULL),
                  results[] = { none, none, none };
    int64_t shapes[3][OPKILN_MAX_RANK];
    CHECK_REFUSED(opkiln_infer(client, &call.request, results, shapes[0]), OPKILN_INVALID_ARGUMENT,
                  "it has 2 outputs");
    n = 0;
    CHECK_REFUSED(opkiln_infer_outputs(client, &call.request, NULL, NULL, &n),
                  OPKILN_INVALID_ARGUMENT, "room to describe 0");
    CHECK(n == 2);
    n = 3;
    CHECK_OK(opkiln_infer_outputs(client, &call.request, results, shapes, &n));
    CHECK(n == 2 && results[0].rank == 2 && shapes[0][1] == N_COLS &&
          results[1].dtype == OPKILN_INT32 && shapes[1][0] == -1);
}

static void a_plan_runs_on_other_tensors_and_scalars_and_outlives_its_text(void)
{
    struct call first, second;
    call_init(&first, 0, 4);
    opkiln_plan *plan;
    CHECK_OK(opkiln_prepare(client, &first.request, &plan));
    memset(first.text, 'x', sizeof first.text - 1);

    call_init(&second, 1, 4);
    CHECK(opkiln_plan_is_ready(plan, second.values, second.outs));
    CHECK_OK(opkiln_plan_run(plan, second.values, second.outs, second.counts));
    check_results(&second, 4);

    call_init(&second, 1, 16);
    CHECK_OK(opkiln_plan_run(plan, second.values, second.outs, second.counts));
    check_results(&second, 2);
    CHECK_REFUSED(opkiln_plan_run(plan, second.values, second.outs, NULL), OPKILN_INVALID_ARGUMENT,
                  "count is NULL");
    opkiln_plan_free(plan);
}

/* Its request ends before `n_outs`, whatever lies there. */
static void a_program_built_for_one_output_is_not_given_two(void)
{
    struct call call;
    call_init(&call, 0, 0);
    opkiln_plan *plan;
    CHECK_OK(opkiln_prepare(client, &call.request, &plan));
    opkiln_plan_free(plan);
    call.request.struct_size = offsetof(opkiln_request, n_outs);
    CHECK_REFUSED(opkiln_run(client, &call.request), OPKILN_INVALID_ARGUMENT, "it has 2 outputs");
    CHECK_REFUSED(opkiln_prepare(client, &call.request, &plan), OPKILN_INVALID_ARGUMENT,
                  "it has 2 outputs");
    CHECK(call.counts[1] == -1 && call.rest[1][2] == 0);
}

static void outputs_may_be_the_longer_structs_of_a_later_release(void)
{
    struct call call;
    call_init(&call, 0, 4);
    struct later {
        opkiln_tensor known;
        int64_t added[2];
    } outs[] = { { call.outs[0] }, { call.outs[1] } };
    outs[0].known.struct_size = outs[1].known.struct_size = sizeof *outs;
    call.request.out = &outs[0].known;
    CHECK_OK(opkiln_run(client, &call.request));
    check_results(&call, 3);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        TEST(all_outputs_are_described),
        TEST(a_plan_runs_on_other_tensors_and_scalars_and_outlives_its_text),
        TEST(a_program_built_for_one_output_is_not_given_two),
        TEST(outputs_may_be_the_longer_structs_of_a_later_release),
    };
    return run_client_tests(tests, LENGTH(tests), argc, argv);
}
