/* libopkiln's contract: plans, shared memory, bad arguments, growth, threads and forks. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fpu.h"
#include "tests/support/client.h"

enum { N = 100 };
static const int64_t shape[] = { N };

/* 0, 1, 2 and so on, a mask, and the request that compares them with a threshold. */
struct ramp {
    float *values;
    bool *mask;
    int64_t n;
    opkiln_tensor x, y;
    opkiln_value inputs[2];
    opkiln_request request;
};

static void ramp_init(struct ramp *ramp, uint32_t flags)
{
    CHECK_OK(opkiln_alloc(client, N * sizeof(float), (void **)&ramp->values));
    CHECK_OK(opkiln_alloc(client, N, (void **)&ramp->mask));
    for (int i = 0; i < N; i++)
        ramp->values[i] = (float)i;
    memset(ramp->mask, 0, N);
    ramp->n = N;
    ramp->x = (opkiln_tensor)OPKILN_TENSOR(OPKILN_FLOAT32, ramp->values, 1, &ramp->n);
    ramp->y = (opkiln_tensor)OPKILN_TENSOR(OPKILN_BOOL, ramp->mask, 1, &ramp->n);
    ramp->inputs[0] = opkiln_tensor_value(&ramp->x);
    ramp->inputs[1] = opkiln_int(40);
    ramp->request = (opkiln_request)OPKILN_REQUEST("GreaterEqual", ramp->inputs, 2, &ramp->y);
    ramp->request.flags = flags;
}

static void ramp_check(struct ramp *ramp)
{
    for (int i = 0; i < N; i++)
        CHECK_THAT(ramp->mask[i] == (i < ramp->n && i >= ramp->inputs[1].as.i), "element %d", i);
    memset(ramp->mask, 0, N);
}

static void ramp_run(struct ramp *ramp)
{
    CHECK_OK(opkiln_run(client, &ramp->request));
    ramp_check(ramp);
}

static void a_dynamic_plan_takes_new_scalars_and_shapes(void)
{
    for (uint32_t flags = 0; flags <= OPKILN_SERVED; flags++) {
        struct ramp ramp;
        opkiln_plan *plan;
        ramp_init(&ramp, flags);
        CHECK_OK(opkiln_prepare(client, &ramp.request, &plan));
        long n_compiles = daemon_counter("compiles"), n_runs = daemon_counter("runs");
        for (int i = 0; i < 3; i++) {
            CHECK_OK(opkiln_plan_run(plan, ramp.inputs, &ramp.y, NULL));
            ramp_check(&ramp);
            ramp.inputs[1] = opkiln_int(7);
            ramp.n -= 30L * i;
        }
        CHECK(daemon_counter("compiles") == n_compiles);
        CHECK(daemon_counter("runs") == n_runs + (flags ? 3 : 0));
        opkiln_plan_free(plan);
    }
}

static void a_static_plan_refuses_another_shape(void)
{
    struct ramp ramp;
    opkiln_plan *plan;
    ramp_init(&ramp, OPKILN_STATIC_SHAPE);
    CHECK_OK(opkiln_prepare(client, &ramp.request, &plan));
    ramp.inputs[1] = opkiln_int(3);
    CHECK_OK(opkiln_plan_run(plan, ramp.inputs, &ramp.y, NULL));
    ramp_check(&ramp);
    ramp.n = 99;
    CHECK_REFUSED(opkiln_plan_run(plan, ramp.inputs, &ramp.y, NULL), OPKILN_INVALID_SHAPE,
                  "is for float32 [100] with strides [4], not float32 [99]");
    opkiln_plan_free(plan);
}

/* The stream shares the memory of `values`, and so overlaps it at some lengths and not at others.
 */
static void a_plan_takes_a_stream_of_any_length(void)
{
    static const char *const operators[] = { "MaskedScatter", "MaskedSelect" };
    for (int selects = 0; selects < 2; selects++) {
        int32_t memory[40], *values = memory + 12;
        bool mask[N] = { 0 };
        int64_t n_values = 28, length = 5, count;
        opkiln_tensor x = OPKILN_TENSOR(OPKILN_INT32, values, 1, &n_values);
        opkiln_tensor m = OPKILN_TENSOR(OPKILN_BOOL, mask, 1, &n_values);
        opkiln_tensor stream = OPKILN_TENSOR(OPKILN_INT32, memory, 1, &length);
        opkiln_value inputs[] = { opkiln_tensor_value(&x), opkiln_tensor_value(&m),
                                  opkiln_tensor_value(&stream) };
        opkiln_request request =
            OPKILN_REQUEST(operators[selects], inputs, 3 - selects, selects ? &stream : &x);
        opkiln_plan *plan;
        CHECK_OK(opkiln_prepare(client, &request, &plan));
        for (int n = 0; n < n_values; mask[n++] = true) {
            describe_case("%s of %d", operators[selects], n);
            for (int i = 0; i < LENGTH(memory); i++)
                memory[i] = i;
            length = n - 1;
            CHECK_REFUSED(opkiln_plan_run(plan, inputs, request.out, &count), OPKILN_INVALID_SHAPE,
                          n ? "the mask selects" : "-1");
            length = n;
            CHECK_OK(opkiln_plan_run(plan, inputs, request.out, &count));
            CHECK(count == (selects ? n : 0));
            for (int i = 0; i < LENGTH(memory); i++)
                CHECK(memory[i] == (selects ? i + 12 * (i < n) : i - 12 * (i >= 12 && i < 12 + n)));
        }
        stream.capacity = 4 * length - 1;
        CHECK_REFUSED(opkiln_plan_run(plan, inputs, request.out, &count), OPKILN_INVALID_BUFFER,
                      "107");
        opkiln_plan_free(plan);
    }
}

static void a_plan_of_an_expression_borrows_nothing_and_takes_any_set(void)
{
    for (uint32_t flags = 0; flags <= OPKILN_SERVED; flags++) {
        struct ramp ramp;
        ramp_init(&ramp, 0);
        opkiln_set *sets[2];
        for (int i = 0; i < LENGTH(sets); i++) { /* 0 to 19, and 20 to 39 */
            opkiln_tensor members =
                OPKILN_TENSOR(OPKILN_FLOAT32, ramp.values + 20L * i, 1, (int64_t[]){ 20 });
            CHECK_OK(opkiln_set_new(client, &members, &sets[i]));
        }
        float selected[N];
        opkiln_tensor out = OPKILN_TENSOR(OPKILN_FLOAT32, selected, 1, shape);
        opkiln_value inputs[] = { ramp.inputs[0], opkiln_set_value(sets[0]), opkiln_int(15) };
        char text[] = "masked_select(x, isin(x, set) & (x >= low))",
             names[][4] = { "x", "set", "low" };
        opkiln_request request = OPKILN_EXPRESSION(
            text, ((const char *[]){ names[0], names[1], names[2] }), inputs, 3, &out);
        request.flags = flags;
        opkiln_plan *plan;
        CHECK_OK(opkiln_prepare(client, &request, &plan));
        memset(text, 0, sizeof text);
        memset(names, 0, sizeof names);

        int64_t count;
        CHECK_OK(opkiln_plan_run(plan, inputs, &out, &count));
        CHECK(count == 5 && selected[0] == 15 && selected[4] == 19);
        opkiln_set_free(sets[0]);
        inputs[1] = opkiln_set_value(sets[1]);
        CHECK_OK(opkiln_plan_run(plan, inputs, &out, &count));
        CHECK(count == 20 && selected[0] == 20 && selected[19] == 39);
        inputs[2] = opkiln_float(37.5);
        CHECK_OK(opkiln_plan_run(plan, inputs, NULL, &count));
        CHECK(count == 2);
        CHECK_REFUSED(opkiln_plan_run(plan, inputs, &out, NULL), OPKILN_INVALID_ARGUMENT,
                      "count is NULL");
        opkiln_plan_free(plan);
        opkiln_set_free(sets[1]);
    }
}

/* A connection may hold only 1,024. */
static void freed_sets_are_released_in_the_daemon(void)
{
    struct ramp ramp;
    ramp_init(&ramp, OPKILN_SERVED);
    opkiln_tensor members =
        OPKILN_TENSOR(OPKILN_FLOAT32, ramp.values + 40, 1, (int64_t[]){ N - 40 });
    for (int i = 0; i < 1100; i++) {
        opkiln_set *set;
        CHECK_OK(opkiln_set_new(client, &members, &set));
        opkiln_request request = REQUEST("IsIn", &ramp.y, ramp.inputs[0], opkiln_set_value(set));
        request.flags = OPKILN_SERVED;
        CHECK_OK(opkiln_run(client, &request));
        ramp_check(&ramp);
        opkiln_set_free(set);
    }
}

static void new_static_shapes_stop_compiling_at_the_cap(void)
{
    struct ramp ramp;
    ramp_init(&ramp, OPKILN_STATIC_SHAPE);
    for (ramp.n = 1; ramp.n <= N; ramp.n++)
        ramp_run(&ramp);
    CHECK(daemon_counter("compiles") == 32 + 1);
}

/* The sanitizers bring their own allocator, and make system calls of their own. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define HAS_PLAIN_HEAP

static volatile long n_allocations;

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc's names for its own */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t n, size_t size);
void *__libc_realloc(void *old, size_t size);
/* NOLINTEND(bugprone-reserved-identifier) */

OPKILN_API void *malloc(size_t size)
{
    n_allocations++;
    return __libc_malloc(size);
}

OPKILN_API void *calloc(size_t nmemb, size_t size)
{
    n_allocations++;
    return __libc_calloc(nmemb, size);
}

OPKILN_API void *realloc(void *ptr, size_t size)
{
    n_allocations++;
    return __libc_realloc(ptr, size);
}

/* Any system call but exit kills the process. */
static void forbid_system_calls(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                &(struct sock_fprog){ LENGTH(rules), rules }) == 0);
}

static void a_warm_call_neither_allocates_nor_calls_the_system(void)
{
    struct ramp ramp;
    opkiln_plan *plan;
    ramp_init(&ramp, 0);
    ramp_run(&ramp);
    long before = n_allocations;
    CHECK_OK(opkiln_prepare(client, &ramp.request, &plan));
    CHECK(n_allocations > before); /* so the library's are counted */
    pid_t child = fork();
    if (child == 0) {
        forbid_system_calls();
        before = n_allocations;
        ramp_run(&ramp);
        CHECK_OK(opkiln_plan_run(plan, ramp.inputs, &ramp.y, NULL));
        ramp_check(&ramp);
        _exit(n_allocations != before);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    CHECK_THAT(status == 0, "it %s", WIFSIGNALED(status) ? "called the system" : "allocated");
    opkiln_plan_free(plan);
}
#endif

static void the_callers_floating_point_mode_changes_nothing(void)
{
    /* Subnormals read as 0 and flushed, rounding towards 0, and on x86 a trap on every exception.
     */
    const unsigned usual = fpu_mode(), hostile = FPU_DEFAULT ? 0xe040 : 0x3c00000;
    float values[N] = { 0x1p-149F, 0.1F, NAN };
    bool above_zero[N], is_a_tenth[N];
    opkiln_tensor x = OPKILN_TENSOR(OPKILN_FLOAT32, values, 1, shape);
    opkiln_tensor y = OPKILN_TENSOR(OPKILN_BOOL, above_zero, 1, shape);
    opkiln_tensor z = OPKILN_TENSOR(OPKILN_BOOL, is_a_tenth, 1, shape);
    for (uint32_t flags = 0; flags <= OPKILN_SERVED; flags++) {
        opkiln_request greater = REQUEST("Greater", &y, opkiln_tensor_value(&x), opkiln_int(0));
        opkiln_request equal = REQUEST("Equal", &z, opkiln_tensor_value(&x), opkiln_float(0.1));
        greater.flags = equal.flags = flags;
        fpu_set_mode(hostile);
        CHECK_OK(opkiln_run(client, &greater));
        CHECK_OK(opkiln_run(client, &equal));
        unsigned after = fpu_mode();
        fpu_set_mode(usual);
        CHECK(after == hostile);
        CHECK(above_zero[0] && above_zero[1] && !above_zero[2] && !above_zero[3]);
        CHECK(!is_a_tenth[0] && is_a_tenth[1] && !is_a_tenth[2]);
    }
}

static void bad_tensors_are_refused_and_nothing_is_written(void)
{
    struct ramp ramp;
    ramp_init(&ramp, 0);
    const opkiln_tensor x = ramp.x, y = ramp.y;
#define REFUSES(change, status, words)                                                             \
    (change, CHECK_REFUSED(opkiln_run(client, &ramp.request), status, words), ramp.x = x,          \
     ramp.y = y)
    REFUSES(ramp.x.dtype = 0, OPKILN_INVALID_DTYPE, "x1: 0 is not a dtype");
    REFUSES(ramp.x.data = NULL, OPKILN_INVALID_ARGUMENT, "x1: the data is NULL");
    REFUSES(ramp.x.shape = NULL, OPKILN_INVALID_ARGUMENT, "x1: the shape is NULL");
    REFUSES(ramp.x.rank = 17, OPKILN_LIMIT_EXCEEDED, "rank 17 is outside 0 to 16");
    REFUSES(ramp.x.shape = (int64_t[]){ -3 }, OPKILN_INVALID_SHAPE, "[-3] has a negative extent");
    REFUSES(ramp.x.shape = (int64_t[]){ INT64_MAX }, OPKILN_INVALID_SHAPE, "overflows");
    REFUSES(ramp.x.strides = (int64_t[]){ INT64_MIN }, OPKILN_INVALID_SHAPE, "overflows");
    REFUSES(ramp.x.capacity = 399, OPKILN_INVALID_BUFFER, "bytes 0 to 400, but its buffer has 399");
    REFUSES(ramp.y.shape = (int64_t[]){ 99 }, OPKILN_INVALID_SHAPE,
            "the result has shape [100], but the output has shape [99]");
    REFUSES(ramp.y.strides = (int64_t[]){ 0 }, OPKILN_INVALID_SHAPE, "elements may share memory");
    REFUSES(ramp.y.struct_size = 0, OPKILN_INVALID_ARGUMENT, "struct_size");
    ramp.request.flags = OPKILN_SERVED;
    REFUSES(ramp.x.offset = 4, OPKILN_INVALID_BUFFER, "bytes 4 to 404, but its buffer has 400");
    for (int i = 0; i < N; i++)
        CHECK(!ramp.mask[i]);
}

static void null_arguments_are_refused(void)
{
    struct ramp ramp;
    opkiln_plan *plan;
    ramp_init(&ramp, 0);
    CHECK_REFUSED(opkiln_open(NULL, NULL), OPKILN_INVALID_ARGUMENT, "NULL");
    CHECK_REFUSED(opkiln_run(NULL, &ramp.request), OPKILN_INVALID_ARGUMENT, "client is NULL");
    CHECK_REFUSED(opkiln_run(client, NULL), OPKILN_INVALID_ARGUMENT, "request is NULL");
    CHECK_REFUSED(opkiln_run(client, &REQUEST(NULL, &ramp.y, ramp.inputs[0])),
                  OPKILN_INVALID_ARGUMENT, "op is NULL");
    CHECK_REFUSED(opkiln_run(client, &REQUEST("Less", NULL, ramp.inputs[0], ramp.inputs[1])),
                  OPKILN_INVALID_ARGUMENT, "out is NULL");
    CHECK_REFUSED(opkiln_prepare(client, &ramp.request, NULL), OPKILN_INVALID_ARGUMENT, "NULL");
    CHECK_REFUSED(opkiln_plan_run(NULL, ramp.inputs, &ramp.y, NULL), OPKILN_INVALID_ARGUMENT,
                  "NULL");
    CHECK_OK(opkiln_prepare(client, &ramp.request, &plan));
    CHECK_REFUSED(opkiln_plan_run(plan, NULL, &ramp.y, NULL), OPKILN_INVALID_ARGUMENT, "NULL");
    CHECK_REFUSED(opkiln_plan_run(plan, ramp.inputs, NULL, NULL), OPKILN_INVALID_ARGUMENT, "NULL");
    CHECK_REFUSED(opkiln_call(client, NULL, NULL, NULL, NULL), OPKILN_INVALID_ARGUMENT, "NULL");
    opkiln_plan_free(plan);
    opkiln_plan_free(NULL);
    opkiln_close(NULL);
}

static void a_later_releases_struct_is_taken_while_its_new_fields_are_zero(void)
{
    struct ramp ramp;
    ramp_init(&ramp, 0);
    struct {
        opkiln_request known;
        uint64_t added;
    } later = { ramp.request, 0 };
    later.known.struct_size = sizeof later;
    CHECK_OK(opkiln_run(client, &later.known));
    ramp_check(&ramp);
    later.added = 1;
    CHECK_REFUSED(opkiln_run(client, &later.known), OPKILN_VERSION_MISMATCH, "does not know");
}

/* A copy that states `size`, and is followed by bytes that are no field's default. */
static void *as_released(const void *object, uint32_t size, uint64_t room[static 32])
{
    memcpy(memset(room, 0xff, 32 * sizeof *room), object, size);
    return memcpy(room, &size, sizeof size);
}

/* These sizes are in programs that have been built, so they never change. */
static void the_first_releases_structs_are_taken_and_read_no_further(void)
{
    uint64_t rooms[5][32];
    struct ramp ramp;
    ramp_init(&ramp, 0);
    opkiln_client *old;
    CHECK_OK(opkiln_open(as_released(&(opkiln_options)OPKILN_OPTIONS, 32, rooms[0]), &old));
    const opkiln_tensor *out = ramp.request.out = as_released(&ramp.y, 72, rooms[1]);
    const opkiln_request *request = as_released(&ramp.request, 88, rooms[2]);
    CHECK_OK(opkiln_run(old, request));
    ramp_check(&ramp);
    opkiln_plan *plan;
    CHECK_OK(opkiln_prepare(old, request, &plan));
    CHECK_OK(opkiln_plan_run(plan, ramp.inputs, out, NULL));
    opkiln_plan_free(plan);
    CHECK_OK(opkiln_explain(old, request, NULL, NULL));
    CHECK_OK(
        opkiln_ops_list(old, as_released(&(opkiln_filter)OPKILN_FILTER, 56, rooms[3]), NULL, NULL));
    CHECK_OK(opkiln_ops_show(old, as_released(&(opkiln_lookup)OPKILN_LOOKUP("Less"), 88, rooms[4]),
                             NULL, NULL));
    CHECK_REFUSED(opkiln_run(old, as_released(&ramp.request, 80, rooms[2])),
                  OPKILN_INVALID_ARGUMENT, "struct_size");
    opkiln_close(old);
}

static void shared_allocations_never_overlap(void)
{
    struct {
        unsigned char *data;
        size_t size;
    } slots[64] = { 0 };
    for (int step = 0; step < 20000; step++) {
        int i = (int)(random_bits() % LENGTH(slots));
        if (slots[i].size)
            CHECK(slots[i].data[0] == i && slots[i].data[slots[i].size - 1] == i);
        CHECK_OK(opkiln_free(client, slots[i].data));
        slots[i].size = random_bits() % (UINT64_C(2) << random_bits() % 26);
        CHECK_OK(opkiln_alloc(client, slots[i].size, (void **)&slots[i].data));
        CHECK((uintptr_t)slots[i].data % 64 == 0);
        if (slots[i].size)
            slots[i].data[0] = slots[i].data[slots[i].size - 1] = (unsigned char)i;
        for (int k = 0; k < LENGTH(slots); k++)
            CHECK(k == i || slots[k].data + slots[k].size <= slots[i].data ||
                  slots[i].data + slots[i].size <= slots[k].data);
    }
    CHECK_OK(opkiln_free(client, slots[0].data));
    CHECK_REFUSED(opkiln_free(client, slots[0].data), OPKILN_INVALID_ARGUMENT, "or is freed");
    CHECK_REFUSED(opkiln_alloc(client, SIZE_MAX, (void **)&slots[0].data), OPKILN_LIMIT_EXCEEDED,
                  "the limit is 2^46");
}

/* Each is an arena of its own, and a connection may hold only 1,024. */
static void freed_memory_is_released_in_the_daemon(void)
{
    struct ramp ramp;
    ramp_init(&ramp, OPKILN_SERVED);
    for (int i = 0; i < 1100; i++) {
        CHECK_OK(opkiln_alloc(client, 100 << 20, &ramp.x.data));
        memcpy(ramp.x.data, ramp.values, N * sizeof(float));
        ramp_run(&ramp);
        CHECK_OK(opkiln_free(client, ramp.x.data));
    }
}

static void *run_many(void *plan)
{
    struct ramp ramp;
    ramp_init(&ramp, 0);
    for (int i = 0; i < 400; i++) {
        ramp.request.flags = i % 4; /* local and served, dynamic and static */
        ramp.n = N - i % 3;
        ramp_run(&ramp);
        CHECK_OK(opkiln_plan_run(plan, ramp.inputs, &ramp.y, NULL));
        ramp_check(&ramp);
    }
    return NULL;
}

static int n_lent;

/* Its ranges come backwards, one after another. */
static void lend_threads(int64_t n, void (*task)(int64_t, int64_t, void *), void *argument)
{
    for (n_lent += (int)n; n > 0; n--)
        task(n - 1, n, argument);
}

static void only_a_run_that_may_not_spin_borrows_a_pool(void)
{
    enum { MANY = 1 << 22 };
    static int32_t values[MANY];
    opkiln_tensor x = OPKILN_TENSOR(OPKILN_INT32, values, 1, (int64_t[]){ MANY });
    opkiln_request request = EXPRESSION("a + 1", &x, opkiln_tensor_value(&x));
    request.threads = 3;
    for (int i = 0; i < 3; i++) {
        opkiln_set_pool(i < 2 ? lend_threads : NULL);
        request.flags = i ? OPKILN_NO_SPIN : 0;
        CHECK_OK(opkiln_run(client, &request));
        CHECK(n_lent == (i ? 3 : 0) && values[0] == i + 1 && values[MANY - 1] == i + 1);
    }
}

static void threads_share_a_client_and_a_plan(void)
{
    struct ramp ramp;
    opkiln_plan *plan;
    pthread_t threads[8];
    ramp_init(&ramp, 0);
    CHECK_OK(opkiln_prepare(client, &ramp.request, &plan));
    for (int i = 0; i < LENGTH(threads); i++)
        CHECK(pthread_create(&threads[i], NULL, run_many, plan) == 0);
    for (int i = 0; i < LENGTH(threads); i++)
        pthread_join(threads[i], NULL);
    CHECK(daemon_counter("compiles") == 4);
    opkiln_plan_free(plan);
}

struct latecomer {
    struct ramp ramp;
    atomic_bool may_start;
};

/* Relaxed, so that only what the library does orders the two threads for ThreadSanitizer. */
static void *come_late(void *context)
{
    struct latecomer *late = context;
    while (!atomic_load_explicit(&late->may_start, memory_order_relaxed))
        usleep(100);
    ramp_run(&late->ramp);
    return NULL;
}

static void a_thread_joins_a_client_that_another_has_connected(void)
{
    struct ramp ramp;
    struct latecomer late = { .may_start = false };
    pthread_t thread;
    ramp_init(&ramp, 0);
    ramp_init(&late.ramp, 0);
    CHECK(pthread_create(&thread, NULL, come_late, &late) == 0);
    ramp.request.op = "Less"; /* finding the first thread's record would order them */
    CHECK_OK(opkiln_run(client, &ramp.request));
    atomic_store_explicit(&late.may_start, true, memory_order_relaxed);
    pthread_join(thread, NULL);
}

static void a_forked_child_and_its_parent_both_work_on(void)
{
    struct ramp ramp;
    opkiln_plan *plan;
    ramp_init(&ramp, OPKILN_SERVED);
    ramp_run(&ramp);
    ramp.request.flags = 0;
    CHECK_OK(opkiln_prepare(client, &ramp.request, &plan));
    pid_t child = fork();
    run_many(plan);
    if (child == 0)
        _exit(0);
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    opkiln_plan_free(plan);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        TEST(a_dynamic_plan_takes_new_scalars_and_shapes),
        TEST(a_static_plan_refuses_another_shape),
        TEST(a_plan_takes_a_stream_of_any_length),
        TEST(a_plan_of_an_expression_borrows_nothing_and_takes_any_set),
        TEST(freed_sets_are_released_in_the_daemon),
        TEST(new_static_shapes_stop_compiling_at_the_cap),
#ifdef HAS_PLAIN_HEAP
        TEST(a_warm_call_neither_allocates_nor_calls_the_system),
#endif
        TEST(the_callers_floating_point_mode_changes_nothing),
        TEST(bad_tensors_are_refused_and_nothing_is_written),
        TEST(null_arguments_are_refused),
        TEST(a_later_releases_struct_is_taken_while_its_new_fields_are_zero),
        TEST(the_first_releases_structs_are_taken_and_read_no_further),
        TEST(shared_allocations_never_overlap),
        TEST(freed_memory_is_released_in_the_daemon),
        TEST(only_a_run_that_may_not_spin_borrows_a_pool),
        TEST(threads_share_a_client_and_a_plan),
        TEST(a_thread_joins_a_client_that_another_has_connected),
        TEST(a_forked_child_and_its_parent_both_work_on),
    };
    return run_client_tests(tests, LENGTH(tests), argc, argv);
}
