/* What opkiln.h promises of tensors on a GPU, on the stand-in driver. */
#include "tests/cuda/calls.h"
#include "tests/support/client.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Enough for several blocks, and for a fold to have several parts. */
enum { N = 70001, N_MEMBERS = 500, UNWRITTEN = -1 };

static const int64_t whole[] = { N };

static CUdeviceptr address_of(const opkiln_tensor *tensor)
{
    return (uintptr_t)tensor->data;
}

static opkiln_tensor on_device(int index, opkiln_dtype dtype, CUdeviceptr address, int64_t rank,
                               const int64_t *shape)
{
    opkiln_tensor tensor = OPKILN_TENSOR(dtype, NULL, rank, shape);
    memcpy(&tensor.data, &address, sizeof address);
    tensor.device = (opkiln_device){ OPKILN_CUDA, index };
    return tensor;
}

/* N of int32 on the current device: `first`, and then each `step` more. */
static opkiln_tensor ramp(int32_t first, int32_t step)
{
    static int32_t values[N];
    for (int i = 0; i < N; i++)
        values[i] = first + i * step;
    CUdevice device;
    CU(cuCtxGetDevice(&device));
    return on_device(device, OPKILN_INT32, upload(values, sizeof values), 1, whole);
}

static int32_t item(const opkiln_tensor *tensor, int64_t index)
{
    return int32_at(address_of(tensor), index);
}

#define OF(tensor) opkiln_tensor_value(&(tensor))

static opkiln_status run_on(const opkiln_stream *stream, opkiln_request request)
{
    request.stream = stream;
    return opkiln_run(client, &request);
}

static opkiln_status add_one(const opkiln_stream *stream, opkiln_tensor x, opkiln_tensor out)
{
    return run_on(stream, EXPRESSION("a + 1", &out, OF(x)));
}

/* A request of each kind whose result has a fixed size. Each takes a = first, first + 1 and so on,
 * and b = N_MEMBERS multiples of 3. `last` gives the last item of its output of int32. */

static int32_t plus_one(int32_t first)
{
    return first + N;
}

static int32_t last_bits(int32_t first)
{
    return (first + N - 1) % 2;
}

static int32_t last_of_source(int32_t first)
{
    return 3 * (N_MEMBERS - first - 1);
}

static int32_t n_small(int32_t first)
{
    return N_MEMBERS - first;
}

static int32_t n_members(int32_t first)
{
    return N_MEMBERS - (first + 2) / 3;
}

static int32_t highest(int32_t first)
{
    return first + N - 1;
}

static int32_t one(int32_t first)
{
    (void)first;
    return 1;
}

static const struct kind {
    const char *text;
    int64_t n_items; /* of the output; 0 for rank 0 */
    int64_t checked;
    int32_t (*expected)(int32_t first);
    bool may_wait; /* outside a capture */
} kinds[] = {
    { "a + 1", N, N - 1, plus_one },
    { "int32(packbits(a % 2 == 1))", N / 8 + 1, N / 8, last_bits },
    { "max(masked_scatter(a * 0, a < 500, b))", 0, 0, last_of_source, .may_wait = true },
    { "masked_scatter(a, a > 0, a * 0 + 1)", N, N - 1, one },
    { "int32(count(a < 500))", 0, 0, n_small },
    { "int32(any(a > 500))", 0, 0, one },
    { "int32(count(isin(a, b)))", 0, 0, n_members },
    { "max(a)", 0, 0, highest },
    { "a - min(a) + max(a) - 70000", N, N - 1, highest },
};

struct operands {
    opkiln_tensor a, b, out;
    opkiln_value inputs[2];
    opkiln_request request;
};

static void operands_init(struct operands *operands, const struct kind *kind, int32_t first)
{
    static const int64_t members[] = { N_MEMBERS };
    static const char *const names[] = { "a", "b" };
    describe_case("%s", kind->text);
    *operands = (struct operands){
        ramp(first, 1), ramp(0, 3), ramp(UNWRITTEN, 0), { OF(operands->a), OF(operands->b) }
    };
    operands->b.shape = members;
    operands->out.rank = kind->n_items > 0;
    operands->out.shape = &kind->n_items;
    operands->request =
        (opkiln_request)OPKILN_EXPRESSION(kind->text, names, operands->inputs, 2, &operands->out);
}

static void check_result(const struct operands *operands, const struct kind *kind, int32_t first)
{
    int32_t got = item(&operands->out, kind->checked);
    CHECK_THAT(got == kind->expected(first), "%d is not %d", got, kind->expected(first));
}

#define FOR_EACH_KIND(kind)                                                                        \
    for (const struct kind *(kind) = kinds; (kind) < kinds + LENGTH(kinds); (kind)++)

/* Refusals */

/* Its address is never used. */
static opkiln_tensor unreal(int index)
{
    return on_device(index, OPKILN_INT32, 1 << 20, 1, whole);
}

static void tensors_of_two_devices_are_refused(void)
{
    static int32_t values[N];
    use_device(1);
    opkiln_tensor far = ramp(0, 1);
    use_device(0);
    opkiln_tensor x = ramp(0, 1), out = ramp(UNWRITTEN, 0);
    opkiln_tensor here = OPKILN_TENSOR(OPKILN_INT32, values, 1, whole), number = here;
    number.rank = 0;
    const opkiln_tensor *others[] = { &here, &number, &far };
    for (int i = 0; i < LENGTH(others); i++) {
        const char *name = others[i] == &far ? "cuda:1" : "the CPU";
        CHECK_REFUSED(run_on(NULL, EXPRESSION("a + b", &out, OF(x), OF(*others[i]))),
                      OPKILN_INVALID_ARGUMENT, name);
        CHECK_REFUSED(run_on(NULL, REQUEST("Less", &out, OF(*others[i]), OF(x))),
                      OPKILN_INVALID_ARGUMENT, name);
    }
    CHECK_REFUSED(add_one(NULL, x, here), OPKILN_INVALID_ARGUMENT, "cuda:0");
    CHECK_REFUSED(add_one(NULL, here, out), OPKILN_INVALID_ARGUMENT, "cuda:0");
    CHECK(stand_in_count("launches") == 0 && item(&out, 0) == UNWRITTEN && values[1] == 0);
}

static void a_served_run_is_refused(void)
{
    opkiln_tensor x = unreal(0);
    opkiln_request request = EXPRESSION("a + 1", &x, OF(x));
    request.flags = OPKILN_SERVED;
    CHECK_REFUSED(opkiln_run(client, &request), OPKILN_INVALID_ARGUMENT, "served");
}

/* Whatever is wrong with the GPU, the CPU still works. */
static void check_gpu_is_refused(int index, opkiln_status status, const char *words)
{
    void *memory = NULL;
    for (int i = 0; i < 2; i++)
        CHECK_REFUSED(add_one(NULL, unreal(index), unreal(index)), status, words);
    CHECK_REFUSED(opkiln_device_alloc(unreal(index).device, NULL, 8, &memory), status, words);
    int32_t value = 6;
    opkiln_tensor here = OPKILN_TENSOR(OPKILN_INT32, &value, 0, NULL);
    CHECK_OK(add_one(NULL, here, here));
    CHECK(value == 7 && !memory);
}

static void an_old_driver_is_refused(void)
{
    setenv("STAND_IN_CUDA_VERSION", "11080", true);
    check_gpu_is_refused(0, OPKILN_VERSION_MISMATCH, "11.8");
}

static void the_oldest_driver_loads_the_newest_target(void)
{
    setenv("STAND_IN_CUDA_VERSION", "12000", true);
    setenv("STAND_IN_DEVICES", "120,86", true);
    for (int index = 0; index < 2; index++) {
        use_device(index);
        opkiln_tensor x = ramp(0, 1);
        CHECK_OK(add_one(NULL, x, x));
        CHECK(item(&x, N - 1) == N);
    }
}

static void an_old_gpu_is_refused(void)
{
    setenv("STAND_IN_DEVICES", "70", true);
    CHECK_REFUSED(add_one(NULL, unreal(0), unreal(0)), OPKILN_VERSION_MISMATCH, "sm_70");
}

static void a_driver_without_a_gpu_is_refused(void)
{
    setenv("STAND_IN_DEVICES", "", true);
    check_gpu_is_refused(0, OPKILN_SYSTEM_FAILURE, "no device");
}

static void a_wrong_index_is_refused(void)
{
    check_gpu_is_refused(2, OPKILN_INVALID_ARGUMENT, "cuda:2");
    check_gpu_is_refused(-1, OPKILN_INVALID_ARGUMENT, "-1");
    check_gpu_is_refused(1 << 16, OPKILN_INVALID_ARGUMENT, "65536");
}

static void in_a_child(void (*run)(void))
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        run();
        _exit(EXIT_SUCCESS);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void use_the_gpu(void)
{
    use_device(0);
    opkiln_tensor x = ramp(0, 1);
    CHECK_OK(add_one(NULL, x, x));
    CHECK(item(&x, N - 1) == N);
}

static void check_fork_is_named(void)
{
    check_gpu_is_refused(0, OPKILN_SYSTEM_FAILURE, "fork");
}

static void a_child_can_use_a_gpu_only_if_its_parent_has_not(void)
{
    in_a_child(use_the_gpu);
    use_device(0); /* as a framework does, before opkiln has loaded the driver */
    in_a_child(check_fork_is_named);
    use_the_gpu();
    in_a_child(check_fork_is_named);
    use_the_gpu();
}

/* Contexts */

static void each_device_runs_whichever_context_is_current(void)
{
    for (int i = 0; i < 6; i++) {
        int index = i % 2;
        FOR_EACH_KIND (kind) {
            struct operands operands;
            use_device(index);
            operands_init(&operands, kind, 4);
            CUcontext before = i / 2 < 2 ? use_device(i / 2) : NULL, after;
            CU(cuCtxSetCurrent(before));
            CHECK_OK(opkiln_run(client, &operands.request));
            CU(cuCtxGetCurrent(&after));
            CHECK(after == before);
            use_device(index);
            check_result(&operands, kind, 4);
        }
    }
}

/* The stand-in refuses a stream of any context but the current one. */
static void a_context_of_the_callers_own_is_used(void)
{
    use_the_gpu();
    CUcontext own, after;
    CU(cuCtxCreate_v2(&own, 0, 0));
    opkiln_stream stream = OPKILN_STREAM(stream_apart());
    FOR_EACH_KIND (kind) {
        struct operands operands;
        operands_init(&operands, kind, 4);
        CHECK_OK(run_on(&stream, operands.request));
        CU(cuCtxGetCurrent(&after));
        CHECK(after == own);
        CU(cuStreamSynchronize(stream.handle));
        check_result(&operands, kind, 4);
    }
}

static void *count_up(void *tensor)
{
    opkiln_tensor *x = tensor;
    opkiln_stream stream = OPKILN_STREAM(CU_STREAM_PER_THREAD);
    for (int i = 0; i < 10; i++)
        CHECK_OK(run_on(&stream, EXPRESSION("a + int32(any(a >= 0))", x, OF(*x))));
    CHECK_OK(opkiln_stream_finish(x->device, &stream));
    return NULL;
}

static void threads_with_no_context_share_a_client(void)
{
    opkiln_tensor tensors[4];
    pthread_t threads[LENGTH(tensors)];
    for (int i = 0; i < LENGTH(tensors); i++) {
        use_device(i % 2);
        tensors[i] = ramp(i, 0);
        CHECK(pthread_create(&threads[i], NULL, count_up, &tensors[i]) == 0);
    }
    for (int i = 0; i < LENGTH(tensors); i++) {
        CHECK(pthread_join(threads[i], NULL) == 0);
        use_device(i % 2);
        CHECK(item(&tensors[i], N - 1) == i + 10);
    }
}

/* Streams */

/* The input is still being written on the stream, and the default stream sees none of the run. */
static void a_run_is_in_its_streams_order_and_does_not_wait(void)
{
    use_device(0);
    opkiln_stream stream = OPKILN_STREAM(stream_apart());
    FOR_EACH_KIND (kind) {
        struct operands operands;
        operands_init(&operands, kind, 90);
        opkiln_tensor later = ramp(7, 1);
        CU(cuMemcpyDtoDAsync(address_of(&operands.a), address_of(&later), N * sizeof(int32_t),
                             stream.handle));
        long n_waits = stand_in_count("waits"), n_allocations = stand_in_count("allocations");
        CHECK_OK(run_on(&stream, operands.request));
        CHECK(stand_in_count("allocations") == n_allocations);
        if (!kind->may_wait) {
            CHECK(stand_in_count("waits") == n_waits);
            CHECK(item(&operands.out, kind->checked) == UNWRITTEN);
        }
        CHECK_OK(opkiln_stream_finish(later.device, &stream));
        check_result(&operands, kind, 7);
    }
}

static void a_count_waits_for_its_own_stream_alone(void)
{
    use_device(0);
    opkiln_stream stream = OPKILN_STREAM(stream_apart()), other = OPKILN_STREAM(stream_apart());
    opkiln_tensor x = ramp(0, 1), out = ramp(UNWRITTEN, 0), idle = ramp(0, 0);
    CHECK_OK(add_one(&other, idle, idle));
    CHECK_OK(add_one(&stream, x, x));
    int64_t count = 0;
    opkiln_request request = EXPRESSION("masked_select(a, a < 100)", &out, OF(x));
    request.count = &count;
    CHECK_OK(run_on(&stream, request));
    CHECK(count == 99 && item(&idle, 0) == 0);
    CU(cuStreamSynchronize(stream.handle));
    CHECK(item(&out, 98) == 99 && item(&out, 99) == UNWRITTEN);
}

static void memory_comes_and_goes_in_a_streams_order(void)
{
    use_device(1);
    opkiln_stream stream = OPKILN_STREAM(stream_apart());
    opkiln_tensor x = ramp(0, 1), between = x;
    use_device(0);
    long n_waits = stand_in_count("waits"), n_allocations = stand_in_count("allocations");
    CHECK_OK(opkiln_device_alloc(x.device, &stream, N * sizeof(int32_t), &between.data));
    CHECK_OK(add_one(&stream, x, between));
    CHECK_OK(add_one(&stream, between, x));
    CHECK_OK(opkiln_device_free(x.device, &stream, between.data));
    CHECK(stand_in_count("waits") == n_waits && stand_in_count("allocations") == n_allocations);
    CHECK_OK(opkiln_stream_finish(x.device, &stream));
    use_device(1);
    CHECK(item(&x, N - 1) == N + 1);
    CHECK_REFUSED(opkiln_device_alloc(x.device, &stream, (size_t)1 << 45, &between.data),
                  OPKILN_OUT_OF_MEMORY, "memory");
}

/* The caller's allocator */

struct allocator {
    CUstream stream;
    int n_allowed, n_given, n_released;
    long n_others; /* the most allocations that the driver has held for anyone else */
};

static void note_others(struct allocator *allocator)
{
    long n = stand_in_count("allocations") - (allocator->n_given - allocator->n_released);
    allocator->n_others = n > allocator->n_others ? n : allocator->n_others;
}

/* Its memory has only the alignment that is promised. */
static void *allocate(void *context, size_t size)
{
    struct allocator *allocator = context;
    note_others(allocator);
    if (allocator->n_given == allocator->n_allowed)
        return NULL;
    CUdeviceptr address;
    CU(cuMemAllocAsync(&address, size + 16, allocator->stream));
    allocator->n_given++;
    return on_device(0, OPKILN_INT8, address + 16, 0, NULL).data;
}

static void release(void *context, void *memory)
{
    struct allocator *allocator = context;
    note_others(allocator);
    CU(cuMemFreeAsync((uintptr_t)memory - 16, allocator->stream));
    allocator->n_released++;
}

/* It fails at its first call, then at its second, and so on until it has enough. */
static void temporaries_come_from_the_callers_allocator(void)
{
    use_device(0);
    CUstream handle = stream_apart();
    int n_given = 0;
    FOR_EACH_KIND (kind) {
        struct operands operands;
        operands_init(&operands, kind, 4);
        long n_allocations = stand_in_count("allocations");
        for (int n_allowed = 0;; n_allowed++) {
            struct allocator allocator = { handle, n_allowed, .n_others = n_allocations };
            opkiln_stream stream = { sizeof stream, handle, allocate, release, &allocator };
            opkiln_status status = run_on(&stream, operands.request);
            CHECK(allocator.n_released == allocator.n_given && allocator.n_others == n_allocations);
            CU(cuStreamSynchronize(handle));
            n_given += allocator.n_given;
            if (status == OPKILN_OK)
                break;
            CHECK_REFUSED(status, OPKILN_OUT_OF_MEMORY, "temporaries");
            CHECK(item(&operands.out, kind->checked) == UNWRITTEN);
        }
        check_result(&operands, kind, 4);
    }
    CHECK(n_given >= LENGTH(kinds));
}

static void half_an_allocator_is_refused(void)
{
    opkiln_stream stream = { sizeof stream, NULL, allocate };
    CHECK_REFUSED(add_one(&stream, unreal(0), unreal(0)), OPKILN_INVALID_ARGUMENT, "release");
}

/* Graphs */

/* The capture is the process's first use of the GPU, and of each kernel. */
static void a_captured_run_is_replayed_on_new_values(void)
{
    use_device(0);
    opkiln_stream stream = OPKILN_STREAM(stream_apart());
    FOR_EACH_KIND (kind) {
        struct operands operands;
        operands_init(&operands, kind, 90);
        CU(cuStreamBeginCapture(stream.handle, CU_STREAM_CAPTURE_MODE_GLOBAL));
        CHECK_OK(run_on(&stream, operands.request));
        CUgraphExec graph = end_capture(stream.handle);
        CU(cuCtxSynchronize());
        CHECK(item(&operands.out, kind->checked) == UNWRITTEN);
        for (int32_t first = 4; first < 8; first += 3) {
            opkiln_tensor values = ramp(first, 1);
            CU(cuMemcpyDtoD(address_of(&operands.a), address_of(&values), N * sizeof(int32_t)));
            CU(cuMemsetD8(address_of(&operands.out), UNWRITTEN, N * sizeof(int32_t)));
            CU(cuGraphLaunch(graph, NULL));
            check_result(&operands, kind, first);
        }
    }
}

static void what_must_wait_is_refused_and_leaves_the_capture_whole(void)
{
    use_device(0);
    opkiln_stream stream = OPKILN_STREAM(stream_apart());
    opkiln_tensor x = ramp(0, 1), out = ramp(UNWRITTEN, 0);
    const char *const texts[] = { "masked_select(a, a > 5)", "a // a" };
    CU(cuStreamBeginCapture(stream.handle, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (int i = 0; i < LENGTH(texts); i++) {
        opkiln_request request = EXPRESSION(texts[i], &out, OF(x));
        request.count = &(int64_t){ 0 };
        request.rules = OPKILN_RULES_TORCH;
        CHECK_REFUSED(run_on(&stream, request), OPKILN_INVALID_ARGUMENT, "captur");
    }
    CHECK_OK(add_one(&stream, x, x));
    CU(cuGraphLaunch(end_capture(stream.handle), NULL));
    CHECK(item(&x, 0) == 1 && item(&out, 0) == UNWRITTEN);
}

static void a_short_source_writes_nothing_even_in_a_graph(void)
{
    use_device(0);
    opkiln_stream stream = OPKILN_STREAM(stream_apart());
    opkiln_tensor x = ramp(0, 1), out = ramp(UNWRITTEN, 0);
    const int64_t n = 1024; /* a whole page, so that a guard page follows it */
    opkiln_tensor source = on_device(0, OPKILN_INT32, upload(NULL, n * sizeof(int32_t)), 1, &n);
    opkiln_request request = EXPRESSION("masked_scatter(a, a <= 1024, b)", &out, OF(x), OF(source));
    CHECK_REFUSED(run_on(&stream, request), OPKILN_INVALID_SHAPE, "1025");
    CU(cuStreamBeginCapture(stream.handle, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK_OK(run_on(&stream, request));
    CU(cuGraphLaunch(end_capture(stream.handle), stream.handle));
    CU(cuCtxSynchronize());
    CHECK(item(&out, 0) == UNWRITTEN && item(&out, N - 1) == UNWRITTEN);
}

static void later_steps_in_a_graph_see_a_short_scatter_as_not_done(void)
{
    use_device(0);
    opkiln_stream stream = OPKILN_STREAM(stream_apart());
    opkiln_tensor x = ramp(0, 1), source = ramp(1000, 0), out = ramp(UNWRITTEN, 0);
    source.shape = (int64_t[]){ 1024 };
    CU(cuStreamBeginCapture(stream.handle, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK_OK(run_on(&stream,
                    EXPRESSION("masked_scatter(a, a <= 1024, b) + a", &out, OF(x), OF(source))));
    CU(cuGraphLaunch(end_capture(stream.handle), NULL));
    CHECK(item(&out, 1) == 2 && item(&out, 1024) == 2048 && item(&out, N - 1) == 2 * (N - 1));
}

/* Plans and sets */

static void a_plan_runs_on_any_stream_and_addresses(void)
{
    use_device(0);
    opkiln_stream stream = OPKILN_STREAM(stream_apart());
    FOR_EACH_KIND (kind) {
        struct operands prepared, given;
        operands_init(&prepared, kind, 90);
        operands_init(&given, kind, 4);
        opkiln_plan *plan;
        CHECK_OK(opkiln_prepare(client, &prepared.request, &plan));
        CHECK_OK(opkiln_plan_run_on(plan, &stream, given.inputs, &given.out, NULL));
        CHECK(kind->may_wait || item(&given.out, kind->checked) == UNWRITTEN);
        CU(cuStreamSynchronize(stream.handle));
        check_result(&given, kind, 4);
        CHECK_OK(opkiln_plan_run(plan, prepared.inputs, &prepared.out, NULL));
        check_result(&prepared, kind, 90);
        opkiln_plan_free(plan);
    }
}

/* The stand-in ends the process on a misaligned load, or on one from the wrong memory. */
static void a_plan_notices_another_alignment_or_device(void)
{
    static int32_t values[N];
    use_device(1);
    opkiln_tensor far = ramp(0, 1);
    use_device(0);
    opkiln_tensor x = ramp(0, 1), here = OPKILN_TENSOR(OPKILN_INT32, values, 1, whole);
    x.shape = far.shape = here.shape = (int64_t[]){ 4096 };
    opkiln_plan *plan;
    CHECK_OK(opkiln_prepare(client, &EXPRESSION("~a", &x, OF(x)), &plan));
    for (int shift = 0; shift <= 4; shift++) {
        opkiln_tensor moved = x;
        moved.data = (char *)x.data + shift;
        CHECK_OK(opkiln_plan_run(plan, (opkiln_value[]){ OF(moved) }, &moved, NULL));
    }
    CHECK_OK(opkiln_plan_run(plan, (opkiln_value[]){ OF(far) }, &far, NULL));
    CHECK_OK(opkiln_plan_run(plan, (opkiln_value[]){ OF(here) }, &here, NULL));
    CHECK_REFUSED(opkiln_plan_run(plan, (opkiln_value[]){ OF(x) }, &here, NULL),
                  OPKILN_INVALID_ARGUMENT, "cuda:0");
    CHECK(item(&x, 9) == ~9 && values[9] == ~0);
    use_device(1);
    CHECK(item(&far, 9) == ~9);
    opkiln_plan_free(plan);
}

static void check_set(opkiln_set *set, int64_t n, bool captures)
{
    opkiln_stream stream = OPKILN_STREAM(stream_apart());
    opkiln_tensor x = ramp(0, 1), out = ramp(UNWRITTEN, 0);
    if (captures)
        CU(cuStreamBeginCapture(stream.handle, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK_OK(run_on(&stream, EXPRESSION("int32(isin(a, b))", &out, OF(x), opkiln_set_value(set))));
    if (captures)
        CU(cuGraphLaunch(end_capture(stream.handle), stream.handle));
    CU(cuStreamSynchronize(stream.handle));
    CHECK(item(&out, 0) == 1 && item(&out, 1) == 0);
    CHECK(item(&out, 3 * n - 3) == 1 && item(&out, 3 * n) == 0);
    CU(cuMemFree(address_of(&x)));
    CU(cuMemFree(address_of(&out)));
}

static void a_set_from_any_device_serves_every_device(void)
{
    static int32_t values[2000];
    for (int i = 0; i < LENGTH(values); i++)
        values[i] = 3 * i;
    const int64_t sizes[] = { 3, 100, LENGTH(values) };
    for (int i = 0; i < 2 * LENGTH(sizes); i++) {
        const int64_t *n = &sizes[i / 2];
        describe_case("%d members, on the %s", (int)*n, i % 2 ? "GPU" : "CPU");
        use_device(0);
        opkiln_tensor members = OPKILN_TENSOR(OPKILN_INT32, values, 1, n);
        if (i % 2)
            members = on_device(0, OPKILN_INT32, upload(values, sizeof values), 1, n);
        long n_allocations = stand_in_count("allocations");
        opkiln_set *set;
        CHECK_OK(opkiln_set_new(client, &members, &set));
        for (int k = 0; k < 6; k++) {
            use_device(k % 2);
            check_set(set, *n, k / 2 != 1);
        }
        int32_t value = 6;
        bool is_in = false;
        opkiln_tensor x = OPKILN_TENSOR(OPKILN_INT32, &value, 0, NULL);
        opkiln_tensor out = OPKILN_TENSOR(OPKILN_BOOL, &is_in, 0, NULL);
        CHECK_OK(run_on(NULL, REQUEST("IsIn", &out, OF(x), opkiln_set_value(set))));
        opkiln_set_free(set);
        for (int index = 0; index < 2; index++)
            CHECK_OK(opkiln_device_finish((opkiln_device){ OPKILN_CUDA, index }));
        CHECK(is_in && stand_in_count("allocations") == n_allocations);
    }
}

/* Of the first `n` multiples of 3. */
static opkiln_set *large_set(int64_t n)
{
    opkiln_tensor members = ramp(0, 3);
    members.shape = &n;
    opkiln_set *set;
    CHECK_OK(opkiln_set_new(client, &members, &set));
    CU(cuMemFree(address_of(&members)));
    return set;
}

static void a_large_set_is_filled_by_one_launch_and_is_not_captured(void)
{
    use_device(0);
    opkiln_set *set = large_set(20000);
    check_set(set, 20000, false);
    CHECK(stand_in_count("launches") == 2);
    opkiln_stream stream = OPKILN_STREAM(stream_apart());
    opkiln_tensor x = ramp(0, 1);
    CU(cuStreamBeginCapture(stream.handle, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK_REFUSED(
        run_on(&stream, EXPRESSION("int32(isin(a, b))", &x, OF(x), opkiln_set_value(set))),
        OPKILN_LIMIT_EXCEEDED, "16384");
    end_capture(stream.handle);
    opkiln_set_free(set);
}

/* As a garbage collector may do. */
static void a_set_can_be_freed_during_a_capture_and_its_table_goes_before_the_next(void)
{
    use_device(0);
    CUstream stream = stream_apart();
    long n_allocations = stand_in_count("allocations");
    for (int i = 0; i < 3; i++) {
        opkiln_set *set = large_set(N_MEMBERS);
        check_set(set, N_MEMBERS, false);
        CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        opkiln_set_free(set);
        end_capture(stream);
        CHECK(stand_in_count("allocations") == n_allocations + 1);
    }
}

/* The stand-in ends the process if a kernel reads a table that has been freed. */
static void a_freed_sets_table_outlasts_the_kernels_of_every_context(void)
{
    CUcontext primary = use_device(0), own;
    opkiln_set *set = large_set(N_MEMBERS);
    check_set(set, N_MEMBERS, false);
    CU(cuCtxCreate_v2(&own, 0, 0));
    check_set(set, N_MEMBERS, false);
    opkiln_stream stream = OPKILN_STREAM(stream_apart());
    opkiln_tensor x = ramp(0, 1);
    CHECK_OK(run_on(&stream, EXPRESSION("int32(isin(a, b))", &x, OF(x), opkiln_set_value(set))));
    CU(cuCtxSetCurrent(primary));
    opkiln_set_free(set);
    CHECK_OK(opkiln_device_finish(x.device));
    CU(cuCtxSynchronize());
    CU(cuCtxSetCurrent(own));
    CU(cuStreamSynchronize(stream.handle));
    CHECK(item(&x, 3) == 1 && item(&x, 4) == 0);
}

/* The cache */

static void run_every_kind(void)
{
    use_device(0);
    FOR_EACH_KIND (kind) {
        struct operands operands;
        operands_init(&operands, kind, 4);
        CHECK_OK(opkiln_run(client, &operands.request));
        check_result(&operands, kind, 4);
    }
}

static void a_second_process_compiles_nothing_and_a_second_run_loads_nothing(void)
{
    in_a_child(run_every_kind);
    long n_compiles = daemon_counter("compiles");
    run_every_kind();
    long n_libraries = stand_in_count("libraries");
    run_every_kind();
    CHECK(n_compiles >= LENGTH(kinds) && daemon_counter("compiles") == n_compiles);
    CHECK(n_libraries == n_compiles && stand_in_count("libraries") == n_libraries);
}

static void the_clients_of_a_process_load_a_kernel_once(void)
{
    use_device(0);
    opkiln_tensor x = ramp(0, 1);
    for (int i = 0; i < 3; i++) {
        opkiln_client *other;
        CHECK_OK(opkiln_open(NULL, &other));
        CHECK_OK(opkiln_run(other, &EXPRESSION("a + 1", &x, OF(x))));
        opkiln_close(other);
    }
    CHECK(item(&x, 0) == 3 && stand_in_count("libraries") == 1);
}

/* Sizes */

/* The stand-in takes memory only for the pages that are touched, and they start as zeros. */
static opkiln_tensor huge(const int64_t *n)
{
    return on_device(0, OPKILN_INT8, upload(NULL, *n), 1, n);
}

static int8_t byte_at(const opkiln_tensor *tensor, int64_t index)
{
    int8_t byte;
    CU(cuMemcpyDtoH(&byte, address_of(tensor) + index, 1));
    return byte;
}

static void an_offset_may_pass_2_to_the_32(void)
{
    use_device(0);
    const int64_t n_bytes = INT64_C(5) << 31, n = 5, stride = (INT64_C(1) << 31) + 16;
    opkiln_tensor x = huge(&n_bytes), total = ramp(UNWRITTEN, 0);
    x.shape = &n;
    x.strides = &stride;
    total.rank = 0;
    CU(cuMemsetD8(address_of(&x) + 4 * stride, 9, 1));
    CHECK_OK(add_one(NULL, x, x));
    CHECK_OK(run_on(NULL, EXPRESSION("int32(sum(a))", &total, OF(x))));
    CHECK(byte_at(&x, 4 * stride) == 10 && item(&total, 0) == 14);
}

/* Only the ends of each grid run, to spare 8 GiB. The first blocks come round to the last strips.
 */
static void an_index_may_pass_2_to_the_32(void)
{
    use_device(0);
    const int64_t n = (INT64_C(1) << 32) + 4001, shape[] = { 641, 6700417 }; /* 2^32 + 1 */
    opkiln_tensor x = huge(&n), out = huge(&n);
    stand_in_run_only_ends(3);
    CU(cuMemsetD8(address_of(&x) + n - 1, 9, 1));
    CHECK_OK(add_one(NULL, x, out));
    CHECK(byte_at(&out, 0) == 1 && byte_at(&out, n - 2) == 1 && byte_at(&out, n - 1) == 10);

    /* Each row has its own term, so the kernel must divide the index. */
    opkiln_tensor column = x;
    x.rank = out.rank = column.rank = 2;
    x.shape = out.shape = shape;
    column.shape = (int64_t[]){ shape[0], 1 };
    column.offset = n - shape[0];
    CHECK_OK(run_on(NULL, EXPRESSION("a + b + 2", &out, OF(x), OF(column))));
    CHECK(byte_at(&out, 0) == 2 && byte_at(&out, shape[0] * shape[1] - 1) == 11);
}

/* A column and a row make the elements, so they take no memory. Only the last is 7 + 7. */
static void a_count_may_pass_2_to_the_31(void)
{
    use_device(0);
    const int64_t n_rows = 1025, n_cols = INT64_C(1) << 21, n = n_rows * n_cols;
    opkiln_tensor column = huge(&n_rows), row = huge(&n_cols), out = ramp(0, 0);
    column.rank = 2;
    column.shape = (int64_t[]){ n_rows, 1 };
    out.dtype = OPKILN_INT64;
    out.rank = 0;
    const opkiln_tensor *inputs[] = { &column, &row };
    for (int i = 0; i < LENGTH(inputs); i++) {
        CU(cuMemsetD8(address_of(inputs[i]), 0, inputs[i]->shape[0]));
        CU(cuMemsetD8(address_of(inputs[i]) + inputs[i]->shape[0] - 1, 7, 1));
    }
    int64_t count;
    CHECK_OK(run_on(NULL, EXPRESSION("count(a + b < 14)", &out, OF(column), OF(row))));
    CU(cuMemcpyDtoH(&count, address_of(&out), sizeof count));
    CHECK(count == n - 1);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        TEST(tensors_of_two_devices_are_refused),
        TEST(a_served_run_is_refused),
        TEST(an_old_driver_is_refused),
        TEST(the_oldest_driver_loads_the_newest_target),
        TEST(an_old_gpu_is_refused),
        TEST(a_driver_without_a_gpu_is_refused),
        TEST(a_wrong_index_is_refused),
        TEST(a_child_can_use_a_gpu_only_if_its_parent_has_not),
        TEST(each_device_runs_whichever_context_is_current),
        TEST(a_context_of_the_callers_own_is_used),
        TEST(threads_with_no_context_share_a_client),
        TEST(a_run_is_in_its_streams_order_and_does_not_wait),
        TEST(a_count_waits_for_its_own_stream_alone),
        TEST(memory_comes_and_goes_in_a_streams_order),
        TEST(temporaries_come_from_the_callers_allocator),
        TEST(half_an_allocator_is_refused),
        TEST(a_captured_run_is_replayed_on_new_values),
        TEST(what_must_wait_is_refused_and_leaves_the_capture_whole),
        TEST(a_short_source_writes_nothing_even_in_a_graph),
        TEST(later_steps_in_a_graph_see_a_short_scatter_as_not_done),
        TEST(a_plan_runs_on_any_stream_and_addresses),
        TEST(a_plan_notices_another_alignment_or_device),
        TEST(a_set_from_any_device_serves_every_device),
        TEST(a_large_set_is_filled_by_one_launch_and_is_not_captured),
        TEST(a_set_can_be_freed_during_a_capture_and_its_table_goes_before_the_next),
        TEST(a_freed_sets_table_outlasts_the_kernels_of_every_context),
        TEST(a_second_process_compiles_nothing_and_a_second_run_loads_nothing),
        TEST(the_clients_of_a_process_load_a_kernel_once),
        TEST(an_offset_may_pass_2_to_the_32),
        TEST(an_index_may_pass_2_to_the_32),
        TEST(a_count_may_pass_2_to_the_31),
    };
    return run_client_tests(tests, LENGTH(tests), argc, argv);
}
