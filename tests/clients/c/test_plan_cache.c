/* The client's plan cache: it shares a plan between requests that are the same, and no others. */
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/client.h"

enum { N = 24 };

/* A request of "IsIn" with all that it points to, so that a test can change any one thing. */
struct call {
    int32_t values[2 * N];
    uint8_t found[4 * N];
    int64_t shape[2], strides[2];
    opkiln_tensor x, out;
    opkiln_value inputs[2];
    opkiln_attr attr;
    const char *names[2];
    opkiln_request request;
};

static void call_init(struct call *call, int64_t member)
{
    *call = (struct call){ .shape = { 2, N / 2 }, .strides = { 4, 8 }, .names = { "a", "b" } };
    for (int i = 0; i < LENGTH(call->values); i++)
        call->values[i] = i;
    call->x = (opkiln_tensor)OPKILN_TENSOR(OPKILN_INT32, call->values, 2, call->shape);
    call->out = (opkiln_tensor)OPKILN_TENSOR(OPKILN_BOOL, call->found, 2, call->shape);
    call->inputs[0] = opkiln_tensor_value(&call->x);
    call->inputs[1] = opkiln_int(member);
    call->attr = (opkiln_attr){ "invert", opkiln_bool(true) };
    call->request = (opkiln_request)OPKILN_REQUEST("IsIn", call->inputs, 2, &call->out);
    call->request.attrs = &call->attr;
}

static void use_expression(struct call *call, const char *text)
{
    call->request.op = NULL;
    call->request.expression = text;
    call->request.names = call->names;
}

/* Changes one thing. False past the last. */
static bool vary(struct call *call, int way)
{
    opkiln_request *request = &call->request;
    request->n_attrs = way >= 1 && way <= 5;
    /* clang-format off */
    switch (way) {
    case 0: case 1: break;
    case 2: call->attr.value = opkiln_bool(false); break;
    case 3: call->attr.value = opkiln_string("true"); break;
    case 4: call->attr.value = opkiln_string("0"); break;
    case 5: call->attr.name = "assume_unique"; break;
    case 6: request->op = "Less"; break;
    case 7: request->catalog = "builtin"; break;
    case 8: request->rules = OPKILN_RULES_TORCH; break;
    case 9: request->flags = OPKILN_STATIC_SHAPE; break;
    case 10: request->flags = OPKILN_SERVED; break;
    case 11: request->threads = 1; break;
    case 12: call->inputs[1].as.i++; break;
    case 13: call->inputs[1].kind = OPKILN_VALUE_FLOAT; break; /* the same bits */
    case 14: call->x.dtype = OPKILN_FLOAT32; break;
    case 15: call->x.strides = call->strides; break;
    case 16: call->shape[1]--; break;
    case 17: call->x.rank = call->out.rank = 1; break;
    case 18: call->out.dtype = OPKILN_FLOAT32; break;
    case 19: call->out.strides = call->strides; break;
    case 20: use_expression(call, "a < b"); break;
    case 21: use_expression(call, "a > b"); break;
    case 22: use_expression(call, "a > b"); call->names[0] = "b"; call->names[1] = "a"; break;
    default: return false;
    }
    /* clang-format on */
    return true;
}

/* The first time, the cache only notes the request. */
static opkiln_plan *find_again(const opkiln_request *request)
{
    opkiln_plan *plan = opkiln_plan_find(client, request) ?: opkiln_plan_find(client, request);
    CHECK(plan);
    return plan;
}

static opkiln_plan *prepare(const opkiln_request *request)
{
    opkiln_plan *plan;
    CHECK_OK(opkiln_prepare(client, request, &plan));
    return plan;
}

static void check_each_way(opkiln_plan *(*get)(const opkiln_request *request))
{
    opkiln_plan *plans[32];
    int n = 0;
    for (struct call call, twin; call_init(&call, 5), vary(&call, n); n++) {
        describe_case("way %d", n);
        call_init(&twin, 5);
        vary(&twin, n);
        CHECK_OK(opkiln_run(client, &twin.request));
        plans[n] = get(&call.request);
        for (int other = 0; other < n; other++)
            CHECK_THAT(plans[n] != plans[other], "it has the plan of way %d", other);
        CHECK_OK(opkiln_plan_run(plans[n], call.inputs, &call.out, NULL));
        CHECK(memcmp(call.found, twin.found, sizeof call.found) == 0);
        opkiln_plan *again = get(&twin.request);
        CHECK(again == plans[n]);
        opkiln_plan_free(again);
    }
    while (n--)
        opkiln_plan_free(plans[n]);
}

static void prepared_plans_are_shared_by_the_same_request_alone(void)
{
    check_each_way(prepare);
}

static void found_plans_are_shared_by_the_same_request_alone(void)
{
    check_each_way(find_again);
}

static void a_request_is_found_once_it_repeats_and_nothing_is_compiled(void)
{
    struct call call;
    call_init(&call, 5);
    use_expression(&call, "a == b");
    call.request.out = NULL;
    CHECK(!opkiln_plan_find(client, &call.request));
    opkiln_plan *plan = opkiln_plan_find(client, &call.request);
    CHECK(plan && !opkiln_plan_is_ready(plan, call.inputs, NULL) &&
          daemon_counter("compiles") == 0);

    int64_t shape[OPKILN_MAX_RANK];
    opkiln_tensor result = OPKILN_TENSOR(OPKILN_NO_DTYPE, NULL, 0, NULL);
    CHECK_OK(opkiln_plan_infer(plan, &result, shape));
    CHECK(result.dtype == OPKILN_BOOL && result.rank == 2 && shape[0] == 2 && shape[1] == N / 2);
    CHECK_OK(opkiln_plan_run(plan, call.inputs, &call.out, NULL));
    CHECK(call.found[5] && !call.found[6]);
    opkiln_plan_free(plan);
    plan = opkiln_plan_find(client, &call.request);
    CHECK(opkiln_plan_is_ready(plan, call.inputs, NULL));
    CHECK(opkiln_plan_is_ready(plan, call.inputs, &call.out));
    call.out.dtype = OPKILN_FLOAT32;
    CHECK(!opkiln_plan_is_ready(plan, call.inputs, &call.out));
    call.inputs[1] = opkiln_int(6);
    CHECK(!opkiln_plan_is_ready(plan, call.inputs, NULL));
    CHECK(!opkiln_plan_is_ready(NULL, call.inputs, NULL) &&
          !opkiln_plan_is_ready(plan, NULL, NULL));
    opkiln_plan_free(plan);
}

static void a_plan_is_tried_only_on_operands_that_it_is_ready_for(void)
{
    struct call call;
    call_init(&call, 5);
    opkiln_plan *plan = prepare(&call.request);
    opkiln_status status = OPKILN_STALE_PLAN;
    uint8_t expected[N];
    CHECK_OK(opkiln_run(client, &call.request));
    memcpy(expected, call.found, sizeof expected);
    memset(call.found, 0, sizeof expected);
    CHECK(!opkiln_plan_try(NULL, call.inputs, &call.out, NULL, &status) &&
          !opkiln_plan_try(plan, NULL, &call.out, NULL, &status) &&
          !opkiln_plan_try(plan, call.inputs, NULL, NULL, &status) &&
          !opkiln_plan_try(plan, call.inputs, &call.out, NULL, NULL));
    opkiln_value others[] = { call.inputs[0], opkiln_int(6) };
    CHECK(!opkiln_plan_try(plan, others, &call.out, NULL, &status));
    CHECK(status == OPKILN_STALE_PLAN && !memchr(call.found, 1, sizeof expected));
    CHECK(opkiln_plan_try(plan, call.inputs, &call.out, NULL, &status) && status == OPKILN_OK);
    CHECK(memchr(expected, 1, sizeof expected) && !memcmp(call.found, expected, sizeof expected));
    opkiln_plan_free(plan);
}

static void a_bad_request_is_refused_though_a_like_one_is_cached(void)
{
    struct call call;
    opkiln_plan *plan;
    call_init(&call, 5);
    CHECK_OK(opkiln_run(client, &call.request));
    opkiln_plan_free(prepare(&call.request));
    opkiln_plan_free(find_again(&call.request));
    call.x.capacity = 8;
    CHECK_REFUSED(opkiln_prepare(client, &call.request, &plan), OPKILN_INVALID_BUFFER,
                  "has 8 bytes");
    CHECK(!opkiln_plan_find(client, &call.request));
    call.x.shape = NULL;
    CHECK_REFUSED(opkiln_prepare(client, &call.request, &plan), OPKILN_INVALID_ARGUMENT, "NULL");
    CHECK(!opkiln_plan_find(client, &call.request));
    CHECK(!opkiln_plan_find(client, NULL) && !opkiln_plan_find(NULL, &call.request));
}

static void one_plan_serves_a_source_of_any_length(void)
{
    int32_t values[4] = { 0 }, source[] = { 7, 8, 9 };
    bool mask[4] = { false, true, false, true };
    int64_t n = 4, n_source = 3;
    opkiln_tensor x = OPKILN_TENSOR(OPKILN_INT32, values, 1, &n);
    opkiln_tensor m = OPKILN_TENSOR(OPKILN_BOOL, mask, 1, &n);
    opkiln_tensor s = OPKILN_TENSOR(OPKILN_INT32, source, 1, &n_source);
    opkiln_request request = REQUEST("MaskedScatter", &x, opkiln_tensor_value(&x),
                                     opkiln_tensor_value(&m), opkiln_tensor_value(&s));
    opkiln_plan *first = prepare(&request);
    n_source = 1;
    opkiln_plan *second = prepare(&request);
    CHECK(first == second);
    CHECK_REFUSED(opkiln_plan_run(second, request.inputs, &x, NULL), OPKILN_INVALID_SHAPE,
                  "the source has 1");
    n_source = 2;
    CHECK_OK(opkiln_plan_run(second, request.inputs, &x, NULL));
    CHECK(values[1] == 7 && values[3] == 8);
    opkiln_plan_free(first);
    opkiln_plan_free(second);
}

static void attributes_that_hash_alike_are_told_apart(void)
{
    struct call call;
    call_init(&call, 5);
    call.request.op = "CompareScalar";
    call.request.n_attrs = 1;
    call.x.rank = 1;
    call.shape[0] = 8;
    call.out = (opkiln_tensor)OPKILN_TENSOR(OPKILN_UINT8, call.found, 1, &(int64_t){ 1 });
    for (int round = 0; round < 4; round++) {
        call.attr = (opkiln_attr){ "cmp_mode", opkiln_string(round % 2 ? "LE" : "LT") };
        opkiln_plan *plan = prepare(&call.request);
        CHECK_OK(opkiln_plan_run(plan, call.inputs, &call.out, NULL));
        CHECK(call.found[0] == (round % 2 ? 0x3f : 0x1f));
        opkiln_plan_free(plan);
    }
}

/* Each set is freed before the next is made, and so may have its address. */
static void a_cached_plan_searches_the_set_that_it_is_given(void)
{
    int32_t narrow[N];
    int64_t wide[N];
    for (int round = 0; round < 12; round++) {
        int64_t n = round % 3 == 2 ? 20 : 3, first = round % 4;
        for (int i = 0; i < N; i++)
            wide[i] = narrow[i] = (int32_t)(first + i);
        opkiln_tensor members = round < 6
                                    ? (opkiln_tensor)OPKILN_TENSOR(OPKILN_INT32, narrow, 1, &n)
                                    : (opkiln_tensor)OPKILN_TENSOR(OPKILN_INT64, wide, 1, &n);
        opkiln_set *set;
        CHECK_OK(opkiln_set_new(client, &members, &set));
        struct call call;
        call_init(&call, 0);
        call.inputs[1] = opkiln_set_value(set);
        opkiln_plan *plan = prepare(&call.request);
        CHECK_OK(opkiln_plan_run(plan, call.inputs, &call.out, NULL));
        for (int k = 0; k < N; k++)
            CHECK(call.found[k] == (k >= first && k < first + n));
        opkiln_plan_free(plan);
        opkiln_set_free(set);
    }
}

static void a_forked_child_runs_its_parents_plans(void)
{
    struct call call;
    call_init(&call, 5);
    opkiln_plan *plan = prepare(&call.request);
    pid_t child = fork();
    if (child == 0) {
        opkiln_plan *own = prepare(&call.request);
        CHECK_OK(opkiln_plan_run(own, call.inputs, &call.out, NULL));
        _exit(call.found[5] && !call.found[6] ? 0 : 1);
    }
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    opkiln_plan_free(plan);
}

/* `fields` are more members of the record. */
static void import_record(const char *compute, const char *fields)
{
    char text[512];
    snprintf(text, sizeof text,
             "{\"op_name\":\"Mine\",\"compute\":\"%s\",%s\"op_pattern\":\"broadcast\","
             "\"inputs\":[{\"index\":0,\"name\":\"a\"},{\"index\":1,\"name\":\"b\"}],"
             "\"outputs\":[{\"index\":0,\"name\":\"y\"}],"
             "\"dtype_format\":[[[\"int32\",\"\"],[\"int32\",\"\"],[\"bool\",\"\"]]]}\n",
             compute, fields);
    opkiln_file file = { "records", text, strlen(text) };
    CHECK_OK(opkiln_ops_import(client, NULL, &file, 1, 0, NULL, NULL));
}

static void a_changed_record_is_not_answered_from_the_cache(void)
{
    struct call call;
    call_init(&call, 5);
    call.request.op = "Mine";
    for (int is_less = 0; is_less < 2; is_less++) {
        import_record(is_less ? "a < b" : "a > b", "\"dynamic_shape\":true,");
        CHECK(!opkiln_plan_find(client, &call.request));
        opkiln_plan *plans[] = { prepare(&call.request), NULL };
        CHECK_OK(opkiln_run(client, &call.request));
        plans[1] = find_again(&call.request);
        for (int i = 0; i < LENGTH(plans); i++) {
            call.found[0] = !is_less;
            CHECK_OK(opkiln_plan_run(plans[i], call.inputs, &call.out, NULL));
            CHECK(call.found[0] == is_less);
            opkiln_plan_free(plans[i]);
        }
    }
}

static void a_record_that_cannot_be_prepared_can_be_found(void)
{
    struct call call;
    opkiln_plan *plan;
    call_init(&call, 5);
    call.request.op = "Mine";
    import_record("a < b", "");
    CHECK_OK(opkiln_run(client, &call.request));
    opkiln_plan_free(find_again(&call.request));
    CHECK_REFUSED(opkiln_prepare(client, &call.request, &plan), OPKILN_INVALID_SHAPE,
                  "lacks dynamic_shape");
}

/* Far more requests than the cache holds, so that plans are displaced while others use them. */
static void *use_many_plans(void *unused)
{
    (void)unused;
    for (int i = 0; i < 4000; i++) {
        struct call call;
        int member = i / 3 % 700;
        call_init(&call, member);
        opkiln_plan *plan =
            (i % 2 ? opkiln_plan_find(client, &call.request) : NULL) ?: prepare(&call.request);
        CHECK_OK(opkiln_plan_run(plan, call.inputs, &call.out, NULL));
        opkiln_plan_free(plan);
        for (int k = 0; k < N; k++)
            CHECK(call.found[k] == (k == member));
    }
    return NULL;
}

static void threads_share_the_cache_and_a_displaced_plan_still_runs(void)
{
    struct call call;
    call_init(&call, 5);
    call.request.rules = OPKILN_RULES_TORCH;
    opkiln_plan *held = prepare(&call.request);
    pthread_t threads[3];
    for (int i = 0; i < LENGTH(threads); i++)
        CHECK(pthread_create(&threads[i], NULL, use_many_plans, NULL) == 0);
    for (int i = 0; i < LENGTH(threads); i++)
        CHECK(pthread_join(threads[i], NULL) == 0);

    opkiln_plan *anew = prepare(&call.request);
    CHECK(anew != held);
    CHECK_OK(opkiln_plan_run(held, call.inputs, &call.out, NULL));
    CHECK(call.found[5] && !call.found[6]);
    opkiln_plan_free(anew);
    opkiln_plan_free(held);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        TEST(prepared_plans_are_shared_by_the_same_request_alone),
        TEST(found_plans_are_shared_by_the_same_request_alone),
        TEST(a_request_is_found_once_it_repeats_and_nothing_is_compiled),
        TEST(a_plan_is_tried_only_on_operands_that_it_is_ready_for),
        TEST(a_bad_request_is_refused_though_a_like_one_is_cached),
        TEST(one_plan_serves_a_source_of_any_length),
        TEST(attributes_that_hash_alike_are_told_apart),
        TEST(a_cached_plan_searches_the_set_that_it_is_given),
        TEST(a_forked_child_runs_its_parents_plans),
        TEST(a_changed_record_is_not_answered_from_the_cache),
        TEST(a_record_that_cannot_be_prepared_can_be_found),
        TEST(threads_share_the_cache_and_a_displaced_plan_still_runs),
    };
    return run_client_tests(tests, LENGTH(tests), argc, argv);
}
