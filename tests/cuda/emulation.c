/* The emulation itself: it runs a right kernel rightly, and it catches each fault that it is for.
 */
#include "codegen/compile.h"
#include "kernel/abi.h"
#include "tests/cuda/calls.h"
#include "tests/cuda/worker/append.h"

#include <llvm-c/IRReader.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { N_THREADS = 256, BYTES = N_THREADS * sizeof(int32_t) };

/* A body has its thread in %t, its block in %b, an array in %array and item %t of that in %item. */
static const char module_format[] =
    "@shared = internal addrspace(3) global [256 x i32] undef, align 4\n"
    "declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n"
    "declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()\n"
    "declare i32 @llvm.nvvm.vote.ballot.sync(i32, i1)\n"
    "declare i32 @llvm.nvvm.shfl.sync.bfly.i32(i32, i32, i32, i32)\n"
    "declare void @llvm.nvvm.barrier0()\n"
    "define ptx_kernel void @run(ptr byval([1 x i64]) %%words) {\n"
    "  %%t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n"
    "  %%b = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()\n"
    "  %%array = load ptr addrspace(1), ptr %%words\n"
    "  %%item = getelementptr i32, ptr addrspace(1) %%array, i32 %%t\n"
    "  %s\n"
    "  ret void\n"
    "}\n";

static const char stores_its_thread[] = "store i32 %t, ptr addrspace(1) %item, align 4";

static CUfunction load(const char *body)
{
    static const char ptx[] = "\n.version 7.0\n.target sm_80\n";
    AUTO_TEXT struct text source = { 0 }, image = { 0 };
    text_printf(&source, module_format, body);
    text_add_bytes(&image, &(struct image_header){ IMAGE_MAGIC }, sizeof(struct image_header));
    text_add_bytes(&image, ptx, sizeof ptx);

    compile_init();
    AUTO(ir_fini) struct ir ir;
    ir_init(&ir, ISA_AVX2);
    LLVMDisposeModule(ir.module);
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRangeCopy(source.data, source.size, "kernel");
    char *message = NULL;
    CHECK_THAT(!LLVMParseIRInContext(ir.context, buffer /* consumed */, &ir.module, &message), "%s",
               message);
    struct error err;
    CHECK_THAT(append_lowering(&ir, &image, &err), "%s", err.message);

    CUlibrary library;
    CUkernel kernel;
    CU(cuLibraryLoadData(&library, image.data + sizeof(struct image_header), NULL, NULL, 0, NULL,
                         NULL, 0));
    CHECK_RESULT(cuLibraryGetKernel(&kernel, library, "count"), CUDA_ERROR_NOT_FOUND);
    CU(cuLibraryGetKernel(&kernel, library, "run"));
    return (CUfunction)kernel;
}

static CUresult launch(CUfunction function, unsigned n_blocks, CUdeviceptr array, CUstream stream)
{
    return cuLaunchKernel(function, n_blocks, 1, 1, N_THREADS, 1, 1, 0, stream,
                          (void *[]){ &array }, NULL);
}

static CUdeviceptr zeros(void)
{
    return upload((int32_t[N_THREADS]){ 0 }, BYTES);
}

static CUdeviceptr result_of(const char *body, unsigned n_blocks)
{
    use_device(0);
    CUdeviceptr array = zeros();
    CU(launch(load(body), n_blocks, array, NULL));
    return array;
}

/* Kernels */

static void lanes_vote_and_shuffle(void)
{
    CUdeviceptr array =
        result_of("%rest = urem i32 %t, 3\n"
                  "%is = icmp eq i32 %rest, 0\n"
                  "%votes = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %is)\n"
                  "%other = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 %t, i32 5, i32 31)\n"
                  "%both = xor i32 %votes, %other\n"
                  "store i32 %both, ptr addrspace(1) %item, align 4",
                  1);
    for (int t = 0; t < N_THREADS; t++) {
        uint32_t votes = 0;
        for (int lane = 0; lane < 32; lane++)
            votes |= (uint32_t)((t / 32 * 32 + lane) % 3 == 0) << lane;
        CHECK((uint32_t)int32_at(array, t) == (votes ^ t ^ 5));
    }
}

#define REVERSES(barrier)                                                                          \
    "%mine = getelementptr i32, ptr addrspace(3) @shared, i32 %t\n"                                \
    "store i32 %t, ptr addrspace(3) %mine, align 4\n" barrier "%far = xor i32 %t, 255\n"           \
    "%theirs = getelementptr i32, ptr addrspace(3) @shared, i32 %far\n"                            \
    "%value = load i32, ptr addrspace(3) %theirs, align 4\n"                                       \
    "store i32 %value, ptr addrspace(1) %item, align 4"

static void a_missing_barrier_shows(void)
{
    CUdeviceptr with = result_of(REVERSES("call void @llvm.nvvm.barrier0()\n"), 1);
    CUdeviceptr without = result_of(REVERSES(""), 1);
    int n_wrong = 0;
    for (int t = 0; t < N_THREADS; t++) {
        CHECK(int32_at(with, t) == 255 - t);
        n_wrong += int32_at(without, t) != 255 - t;
    }
    CHECK(n_wrong == N_THREADS / 2);
}

static void blocks_run_once_each_and_out_of_order(void)
{
    /* Item 0 counts the threads, and each block leaves its number at its place in the order. */
    CUdeviceptr array = result_of("%n = atomicrmw add ptr addrspace(1) %array, i32 1 monotonic\n"
                                  "%place = udiv i32 %n, 256\n"
                                  "%at = getelementptr [2 x i32], ptr addrspace(1) %array, "
                                  "i32 %place, i32 1\n"
                                  "store i32 %b, ptr addrspace(1) %at, align 4",
                                  60);
    uint64_t seen = 0;
    int n_in_place = 0;
    for (int place = 0; place < 60; place++) {
        int32_t block = int32_at(array, 2 * place + 1);
        seen |= UINT64_C(1) << block;
        n_in_place += block == place;
    }
    CHECK(int32_at(array, 0) == 60 * N_THREADS && seen == (UINT64_C(1) << 60) - 1);
    CHECK(n_in_place < 60);
}

/* Faults */

enum place { FULL_PAGE, SMALL, ON_THE_HOST, ON_ANOTHER_DEVICE, FREED };

static void run_faulty(const char *body, enum place place)
{
    static int32_t on_host[N_THREADS];
    use_device(place == ON_ANOTHER_DEVICE);
    CUdeviceptr array = upload(NULL, place == SMALL ? 4 : 4096);
    use_device(0);
    if (place == FREED)
        CU(cuMemFreeAsync(array, NULL));
    CU(launch(load(body), 1, place == ON_THE_HOST ? (uintptr_t)on_host : array, NULL));
    CU(cuCtxSynchronize());
    CU(cuMemFree(array));
}

static void check_ends(const char *body, enum place place, const char *words)
{
    int ends[2], status;
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
        dup2(ends[1], STDERR_FILENO);
        run_faulty(body, place);
        _exit(EXIT_SUCCESS);
    }
    char said[512] = "";
    close(ends[1]);
    CHECK(waitpid(child, &status, 0) == child && read(ends[0], said, sizeof said - 1) >= 0);
    close(ends[0]);
    CHECK_THAT(WIFSIGNALED(status) && strstr(said, words), "'%s' is not in: %s", words, said);
}

#define AT_BYTE(n, access) "%at = getelementptr i8, ptr addrspace(1) %array, i32 " #n "\n" access
#define IF_BELOW(n, call)                                                                          \
    "%is = icmp ult i32 %t, " #n "\nbr i1 %is, label %then, label %done\nthen:\n" call             \
    "\nbr label %done\ndone:"

static void a_wrong_access_ends_the_process(void)
{
    check_ends(AT_BYTE(8, "load volatile <4 x i32>, ptr addrspace(1) %at, align 16"), FULL_PAGE,
               "misaligned");
    check_ends(AT_BYTE(1, "store i16 0, ptr addrspace(1) %at, align 2"), FULL_PAGE, "misaligned");
    check_ends(AT_BYTE(4096, "load volatile i8, ptr addrspace(1) %at"), FULL_PAGE, "outside any");
    check_ends(AT_BYTE(-1, "load volatile i8, ptr addrspace(1) %at"), FULL_PAGE, "outside any");
    check_ends(AT_BYTE(4, "store i8 0, ptr addrspace(1) %at"), SMALL, "byte 4 of an allocation");
    check_ends(stores_its_thread, FREED, "outside any");
    check_ends(stores_its_thread, ON_THE_HOST, "not its device's");
    check_ends(stores_its_thread, ON_ANOTHER_DEVICE, "outside the device's memory");
}

static void threads_that_do_not_meet_end_the_process(void)
{
    check_ends(IF_BELOW(31, "call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 true)"), FULL_PAGE,
               "at a ballot");
    check_ends(
        IF_BELOW(33, "call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 %t, i32 1, i32 31)"),
        FULL_PAGE, "at a shuffle");
    check_ends(IF_BELOW(128, "call void @llvm.nvvm.barrier0()"), FULL_PAGE, "at a barrier");
}

/* The driver */

static void work_runs_only_when_it_is_waited_for(void)
{
    use_device(0);
    CUfunction function = load(stores_its_thread);
    CUstream blocking, apart = stream_apart();
    CUevent event;
    CU(cuStreamCreate(&blocking, 0));
    CU(cuEventCreate(&event, 0));
    CUstream streams[] = { NULL, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD, blocking, apart };
    CUdeviceptr array = 0;
    for (int i = 0; i < LENGTH(streams); i++) {
        array = zeros();
        CU(launch(function, 1, array, streams[i]));
        CHECK(int32_at(array, 9) == (streams[i] == apart ? 0 : 9));
    }
    CU(cuEventRecord(event, apart));
    CU(cuStreamWaitEvent(NULL, event, 0));
    CHECK(int32_at(array, 9) == 9);
}

static void a_capture_records_work_and_refuses_waits(void)
{
    use_device(0);
    CUfunction function = load(stores_its_thread);
    CUdeviceptr array = zeros();
    CUstream stream;
    CU(cuStreamCreate(&stream, 0));
    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CU(launch(function, 1, array, stream));
    CUgraphExec graph = end_capture(stream);
    CHECK(int32_at(array, 9) == 0);
    CU(cuGraphLaunch(graph, stream));
    CHECK(int32_at(array, 9) == 9);

    for (int i = 0; i < 3; i++) {
        CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        if (i == 0)
            CHECK_RESULT(cuStreamSynchronize(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        else if (i == 1)
            CHECK_RESULT(cuMemAlloc(&array, 1), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        else
            CHECK_RESULT(launch(function, 1, array, NULL), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
        CHECK_RESULT(cuStreamEndCapture(stream, &(CUgraph){ NULL }),
                     CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    }
}

static void a_wrong_launch_is_refused(void)
{
    use_device(0);
    CUfunction function = load(stores_its_thread);
    CUdeviceptr array = zeros();
    CUstream stream = stream_apart();
    CHECK_RESULT(launch(function, 0, array, NULL), CUDA_ERROR_INVALID_VALUE);
    CHECK_RESULT(launch(function, 1U << 31, array, NULL), CUDA_ERROR_INVALID_VALUE);
    use_device(1);
    CHECK_RESULT(launch(function, 1, array, NULL), CUDA_ERROR_INVALID_PTX);
    CHECK_RESULT(launch(function, 1, array, stream), CUDA_ERROR_INVALID_HANDLE);
    CU(cuCtxSetCurrent(NULL));
    CHECK_RESULT(launch(function, 1, array, NULL), CUDA_ERROR_INVALID_CONTEXT);
    CHECK(stand_in_count("launches") == 0);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        TEST(lanes_vote_and_shuffle),
        TEST(a_missing_barrier_shows),
        TEST(blocks_run_once_each_and_out_of_order),
        TEST(a_wrong_access_ends_the_process),
        TEST(threads_that_do_not_meet_end_the_process),
        TEST(work_runs_only_when_it_is_waited_for),
        TEST(a_capture_records_work_and_refuses_waits),
        TEST(a_wrong_launch_is_refused),
    };
    return run_tests(tests, LENGTH(tests), argc, argv);
}
