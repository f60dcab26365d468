/* The stand-in driver as a whole: its start, its lock, its devices and its counts. */
#include "tests/cuda/driver/driver.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

struct counts counts;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool is_initialised, has_forked;
static int capabilities[MAX_DEVICES], n_devices;

void die(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fputs("stand-in driver: ", stderr);
    vfprintf(stderr, format, args);
    fputs("\n", stderr);
    va_end(args);
    abort();
}

void *allocate(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        die("there is no memory");
    return memory;
}

char *reserve_pages(size_t size)
{
    char *pages =
        mmap(NULL, size + 2L * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        die("cannot reserve %zu bytes: %s", size, strerror(errno));
    return pages + PAGE;
}

void protect(void *pages, size_t size, int protection)
{
    if (mprotect(pages, size, protection) != 0)
        die("cannot protect %zu bytes: %s", size, strerror(errno));
}

uint64_t noise(void)
{
    static uint64_t state = 0x7374616e642d696e;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

CUresult driver_enter(void)
{
    if (!is_initialised || has_forked)
        return CUDA_ERROR_NOT_INITIALIZED;
    pthread_mutex_lock(&lock);
    return CUDA_SUCCESS;
}

void driver_leave(const CUresult *entered)
{
    if (*entered == CUDA_SUCCESS)
        pthread_mutex_unlock(&lock);
}

static void note_fork(void)
{
    has_forked = true;
}

static void initialise(void)
{
    char *list = getenv("STAND_IN_DEVICES");
    for (list = list ? list : "90,75"; *list && n_devices < MAX_DEVICES; list += *list == ',')
        capabilities[n_devices++] = (int)strtol(list, &list, 10);
    pthread_atfork(NULL, NULL, note_fork);
    is_initialised = n_devices > 0;
}

CUresult cuInit(unsigned flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    pthread_once(&once, initialise);
    return has_forked  ? CUDA_ERROR_NOT_INITIALIZED
           : n_devices ? CUDA_SUCCESS
                       : CUDA_ERROR_NO_DEVICE;
}

int driver_version(void)
{
    const char *version = getenv("STAND_IN_CUDA_VERSION");
    return version ? (int)strtol(version, NULL, 10) : 13000;
}

CUresult cuDriverGetVersion(int *version)
{
    *version = driver_version();
    return CUDA_SUCCESS;
}

/* Errors */

#define ERROR(name, text) { CUDA_ERROR_##name, "CUDA_ERROR_" #name, text }

static const struct {
    CUresult code;
    const char *name, *text;
} errors[] = {
    { CUDA_SUCCESS, "CUDA_SUCCESS", "no error" },
    ERROR(INVALID_VALUE, "invalid argument"),
    ERROR(OUT_OF_MEMORY, "out of memory"),
    ERROR(NOT_INITIALIZED, "initialization error"),
    ERROR(NO_DEVICE, "there is no device"),
    ERROR(INVALID_DEVICE, "invalid device ordinal"),
    ERROR(INVALID_IMAGE, "the image is not from the stand-in worker"),
    ERROR(INVALID_CONTEXT, "invalid device context"),
    ERROR(INVALID_PTX, "the PTX is not for this device"),
    ERROR(UNSUPPORTED_PTX_VERSION, "the PTX is newer than the driver"),
    ERROR(INVALID_HANDLE, "invalid resource handle"),
    ERROR(ILLEGAL_STATE, "the stream is not in a state for this"),
    ERROR(NOT_FOUND, "named symbol not found"),
    ERROR(NOT_READY, "device not ready"),
    ERROR(STREAM_CAPTURE_UNSUPPORTED, "not permitted while a stream is capturing"),
    ERROR(STREAM_CAPTURE_INVALIDATED, "an earlier error spoilt the capture"),
    ERROR(STREAM_CAPTURE_UNMATCHED, "the capture did not begin in this stream"),
    ERROR(STREAM_CAPTURE_ISOLATION, "a capture would depend on work outside it"),
    ERROR(STREAM_CAPTURE_IMPLICIT, "the legacy stream would depend on a capturing one"),
    ERROR(CAPTURED_EVENT, "the event was recorded in a capture"),
};

static CUresult describe(CUresult code, bool wants_name, const char **text)
{
    *text = NULL;
    for (int i = 0; i < COUNT_OF(errors); i++)
        if (errors[i].code == code)
            *text = wants_name ? errors[i].name : errors[i].text;
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult code, const char **name)
{
    return describe(code, true, name);
}

CUresult cuGetErrorString(CUresult code, const char **text)
{
    return describe(code, false, text);
}

/* Devices */

int capability_of(CUdevice device)
{
    return device >= 0 && device < n_devices ? capabilities[device] : 0;
}

CUresult cuDeviceGetCount(int *count)
{
    ENTER();
    *count = n_devices;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int index)
{
    ENTER();
    if (!capability_of(index))
        return CUDA_ERROR_INVALID_DEVICE;
    *device = index;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    ENTER();
    if (!capability_of(device))
        return CUDA_ERROR_INVALID_DEVICE;
    snprintf(name, size, "stand-in for sm_%d", capability_of(device));
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    ENTER();
    if (!capability_of(device))
        return CUDA_ERROR_INVALID_DEVICE;
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        *value = capability_of(device) / 10;
        return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        *value = capability_of(device) % 10;
        return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        *value = 4;
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

/* Counts */

long stand_in_count(const char *name)
{
    AUTO(driver_leave) const CUresult entered = driver_enter();
    (void)entered;
    const struct {
        const char *name;
        long value;
    } all[] = { { "launches", counts.launches },
                { "waits", counts.waits },
                { "allocations", counts.allocations },
                { "libraries", counts.libraries } };
    for (int i = 0; i < COUNT_OF(all); i++)
        if (strcmp(name, all[i].name) == 0)
            return all[i].value;
    die("there is no count of %s", name);
}

__attribute__((destructor)) static void report(void)
{
    const char *path = getenv("STAND_IN_REPORT");
    FILE *file = path && !has_forked ? fopen(path, "ae") : NULL;
    if (file) {
        fprintf(file, "%ld %ld\n", counts.launches, counts.allocations);
        fclose(file);
    }
}
