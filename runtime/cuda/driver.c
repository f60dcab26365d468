#include "runtime/cuda/driver.h"

#include <dlfcn.h>

enum { MAX_GPUS = 64 };

/* A pool keeps this much through a wait. The driver's own would give everything back at each, and
 * the next run would have to map it again. */
enum { KEPT_POOL_BYTES = 32 << 20 };

struct driver_functions driver;

static struct {
    pthread_once_t once;
    struct error failure; /* STATUS_OK once it is loaded */
    int n_gpus;
    struct gpu {
        int handle;
        int capability;
        _Atomic(cu_context) primary;
        _Atomic(cu_pool) pool;
    } gpus[MAX_GPUS];
    pthread_mutex_t pool_lock;
} state = { PTHREAD_ONCE_INIT, .pool_lock = PTHREAD_MUTEX_INITIALIZER };

static bool fail_after_fork(struct error *err)
{
    return fail(err, ERR_SYSTEM,
                "CUDA cannot be used after a fork, once the parent has used it; start the process "
                "afresh, as Python's 'spawn' does");
}

bool driver_check(cu_result result, const char *action, struct error *err)
{
    if (result == 0)
        return true;
    /* We call nothing before cuInit(), so this is how the driver says that it was forked. */
    if (result == CU_NOT_INITIALISED)
        return fail_after_fork(err);
    const char *words = NULL;
    driver.cuGetErrorString(result, &words);
    return fail(err, result == CU_OUT_OF_MEMORY ? ERR_MEMORY : ERR_SYSTEM,
                "the GPU cannot %s: %s (CUDA error %u)", action, words ?: "unknown error", result);
}

/* The version comes first, since an old driver lacks some of the functions. */
static bool find_functions(void *library, struct error *err)
{
#define CU_FIND(symbol, parameters)                                                                \
    driver.symbol = (typeof(driver.symbol))dlsym(library, #symbol);                                \
    missing = driver.symbol ? missing : #symbol;
    const char *missing = NULL;
    CU_FUNCTIONS(CU_FIND)
    int version = 0;
    if (driver.cuDriverGetVersion && driver.cuDriverGetVersion(&version) == 0 &&
        version < OLDEST_CUDA_VERSION)
        return fail(err, ERR_VERSION,
                    "NVIDIA's driver is for CUDA %d.%d, but opkiln needs one for %d.0 or later",
                    version / 1000, version % 1000 / 10, OLDEST_CUDA_VERSION / 1000);
    return !missing || fail(err, ERR_VERSION, "NVIDIA's driver lacks %s", missing);
}

static bool describe_gpu(struct gpu *gpu, int index, struct error *err)
{
    int major = 0, minor = 0;
    cu_result result = driver.cuDeviceGet(&gpu->handle, index)
                           ?: driver.cuDeviceGetAttribute(&major, CU_CAPABILITY_MAJOR, gpu->handle)
                           ?: driver.cuDeviceGetAttribute(&minor, CU_CAPABILITY_MINOR, gpu->handle);
    gpu->capability = 10 * major + minor;
    return driver_check(result, "be described", err);
}

static void refuse_in_child(void)
{
    fail_after_fork(&state.failure);
}

static void load(void)
{
    struct error *err = &state.failure;
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library) {
        error_set(err, ERR_SYSTEM, "a tensor is on a GPU, but NVIDIA's driver cannot be loaded: %s",
                  dlerror());
        return;
    }
    bool ok =
        find_functions(library, err) &&
        driver_check(driver.cuInit(0) ?: driver.cuDeviceGetCount(&state.n_gpus), "be started", err);
    state.n_gpus = (int)min_i64(state.n_gpus, MAX_GPUS);
    for (int i = 0; ok && i < state.n_gpus; i++)
        ok = describe_gpu(&state.gpus[i], i, err);
    if (ok)
        pthread_atfork(NULL, NULL, refuse_in_child);
}

static struct gpu *find_gpu(int index, struct error *err)
{
    pthread_once(&state.once, load);
    if (state.failure.code)
        *err = state.failure;
    else if (index < 0 || index >= state.n_gpus)
        error_set(err, ERR_ARGUMENT, "there is no device cuda:%d; this process can see %d", index,
                  state.n_gpus);
    else
        return &state.gpus[index];
    return NULL;
}

bool driver_find_target(int index, struct target *target, struct error *err)
{
    const struct gpu *gpu = find_gpu(index, err);
    return gpu && target_of_gpu(gpu->capability, target, err);
}

/* The primary context is retained for the life of the process. */
bool visit_begin(struct visit *visit, int index, struct error *err)
{
    visit->has_pushed = false;
    struct gpu *gpu = find_gpu(index, err);
    if (!gpu)
        return false;
    cu_context context = NULL;
    int handle;
    if (driver.cuCtxGetCurrent(&context) == 0 && context && driver.cuCtxGetDevice(&handle) == 0 &&
        handle == gpu->handle)
        return true;
    context = gpu->primary;
    if (!context && !driver_check(driver.cuDevicePrimaryCtxRetain(&context, gpu->handle),
                                  "make a context", err))
        return false;
    gpu->primary = context;
    visit->has_pushed = driver_check(driver.cuCtxPushCurrent_v2(context), "take its context", err);
    return visit->has_pushed;
}

void visit_end(struct visit *visit)
{
    cu_context ours;
    if (visit->has_pushed)
        driver.cuCtxPopCurrent_v2(&ours);
}

cu_context visit_context(void)
{
    cu_context context = NULL;
    driver.cuCtxGetCurrent(&context);
    return context;
}

bool stream_is_capturing(const struct stream *stream)
{
    unsigned status = CU_NOT_CAPTURING;
    return driver.cuStreamIsCapturing(stream->handle, &status) == 0 && status != CU_NOT_CAPTURING;
}

cu_pool driver_pool(int index)
{
    struct gpu *gpu = &state.gpus[index];
    if (gpu->pool)
        return gpu->pool;
    struct cu_pool_properties properties = { CU_PINNED, .location_type = CU_ON_DEVICE,
                                             .device = gpu->handle };
    cu_pool pool = NULL;
    pthread_mutex_lock(&state.pool_lock);
    if (!gpu->pool && driver.cuMemPoolCreate(&pool, &properties) == 0) {
        driver.cuMemPoolSetAttribute(pool, CU_RELEASE_THRESHOLD, &(uint64_t){ KEPT_POOL_BYTES });
        gpu->pool = pool;
    }
    pthread_mutex_unlock(&state.pool_lock);
    return gpu->pool;
}
