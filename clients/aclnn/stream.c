/* The device, its contexts and its streams. */
#include "stream.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MAX_HANDLES = 4096 };

enum kind { UNUSED, STREAM, CONTEXT };

/* Each handle has its own cache line, so that threads on different streams share nothing here. */
struct handle {
    _Alignas(64) pthread_mutex_t turn;
    _Atomic enum kind kind;
};

/* Handles are entries of one table, so that a caller's pointer can be checked without being
 * followed. Entries are taken in rotation, so a destroyed handle stays invalid for as long as
 * possible. They need no initialiser, since a mutex of zeros is unlocked. */
static struct handle handles[MAX_HANDLES];
static atomic_size_t n_rotations;

static struct handle default_stream = { PTHREAD_MUTEX_INITIALIZER, STREAM };
static char default_context;
static _Thread_local aclrtContext current_context;

static size_t n_ever_used(void)
{
    size_t n = n_rotations;
    return n < MAX_HANDLES ? n : MAX_HANDLES;
}

/* The threads that held these locks do not exist in the child. */
static void after_fork_in_child(void)
{
    pthread_mutex_init(&default_stream.turn, NULL);
    for (size_t i = 0; i < n_ever_used(); i++)
        pthread_mutex_init(&handles[i].turn, NULL);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

static aclError handle_new(const char *function, enum kind kind, void **result)
{
    size_t first = n_rotations++;
    for (size_t i = first; i < first + MAX_HANDLES; i++) {
        struct handle *handle = &handles[i % MAX_HANDLES];
        if (atomic_compare_exchange_strong(&handle->kind, &(enum kind){ UNUSED }, kind)) {
            *result = handle;
            return ACL_SUCCESS;
        }
    }
    return fail_in(function, ACL_ERROR_BAD_ALLOC,
                   "there are %d streams and contexts already, which is the limit", MAX_HANDLES);
}

static bool is_handle(const void *pointer, enum kind kind)
{
    uintptr_t offset = (uintptr_t)pointer - (uintptr_t)handles;
    return offset < sizeof handles && offset % sizeof *handles == 0 &&
           handles[offset / sizeof *handles].kind == kind;
}

static aclError check_device(const char *function, int32_t id)
{
    return id == 0 ? ACL_SUCCESS
                   : fail_in(function, ACL_ERROR_INVALID_DEVICE,
                             "there is no device %d; the only one is 0", id);
}

aclError aclrtSetDevice(int32_t id)
{
    return check_device(__func__, id);
}

aclError aclrtResetDevice(int32_t id)
{
    return check_device(__func__, id);
}

aclError aclrtGetDevice(int32_t *id)
{
    if (!id)
        return fail_null(ACL_ERROR_INVALID_PARAM, id);
    *id = 0;
    return ACL_SUCCESS;
}

aclError aclrtGetDeviceCount(uint32_t *count)
{
    if (!count)
        return fail_null(ACL_ERROR_INVALID_PARAM, count);
    *count = 1;
    return ACL_SUCCESS;
}

aclError aclrtGetRunMode(aclrtRunMode *mode)
{
    if (!mode)
        return fail_null(ACL_ERROR_INVALID_PARAM, mode);
    *mode = ACL_HOST;
    return ACL_SUCCESS;
}

aclError aclrtCreateContext(aclrtContext *context, int32_t id)
{
    if (!context)
        return fail_null(ACL_ERROR_INVALID_PARAM, context);
    aclError status = check_device(__func__, id);
    if (!status)
        status = handle_new(__func__, CONTEXT, context);
    if (!status)
        current_context = *context;
    return status;
}

aclError aclrtSetCurrentContext(aclrtContext context)
{
    if (!context)
        return fail_null(ACL_ERROR_INVALID_PARAM, context);
    if (context != &default_context && !is_handle(context, CONTEXT))
        return fail(ACL_ERROR_INVALID_PARAM, "%p is not a context, or is destroyed", context);
    current_context = context;
    return ACL_SUCCESS;
}

aclError aclrtGetCurrentContext(aclrtContext *context)
{
    if (!context)
        return fail_null(ACL_ERROR_INVALID_PARAM, context);
    *context = is_handle(current_context, CONTEXT) ? current_context : &default_context;
    return ACL_SUCCESS;
}

aclError aclrtDestroyContext(aclrtContext context)
{
    if (!context)
        return ACL_SUCCESS;
    if (!is_handle(context, CONTEXT))
        return fail(ACL_ERROR_INVALID_PARAM, "%p is not from aclrtCreateContext(), or is destroyed",
                    context);
    if (current_context == context)
        current_context = NULL;
    ((struct handle *)context)->kind = UNUSED;
    return ACL_SUCCESS;
}

static struct handle *stream_handle(aclrtStream stream)
{
    return stream ? stream : &default_stream;
}

bool stream_enter(const char *function, aclrtStream stream)
{
    if (stream && !is_handle(stream, STREAM))
        return fail_in(function, false, "%p is not a stream, or is destroyed", stream);
    pthread_mutex_lock(&stream_handle(stream)->turn);
    return true;
}

void stream_leave(aclrtStream stream)
{
    pthread_mutex_unlock(&stream_handle(stream)->turn);
}

aclError aclrtCreateStream(aclrtStream *stream)
{
    return stream ? handle_new(__func__, STREAM, stream)
                  : fail_null(ACL_ERROR_INVALID_PARAM, stream);
}

aclError aclrtSynchronizeStream(aclrtStream stream)
{
    if (!stream_enter(__func__, stream))
        return ACL_ERROR_INVALID_PARAM;
    stream_leave(stream);
    return ACL_SUCCESS;
}

aclError aclrtDestroyStream(aclrtStream stream)
{
    if (!stream)
        return ACL_SUCCESS;
    if (!stream_enter(__func__, stream))
        return ACL_ERROR_INVALID_PARAM;
    stream_handle(stream)->kind = UNUSED;
    stream_leave(stream);
    return ACL_SUCCESS;
}

aclError aclrtSynchronizeDevice(void)
{
    for (size_t i = 0, n = n_ever_used(); i < n; i++) {
        if (handles[i].kind == STREAM) {
            pthread_mutex_lock(&handles[i].turn);
            pthread_mutex_unlock(&handles[i].turn);
        }
    }
    return aclrtSynchronizeStream(NULL);
}
