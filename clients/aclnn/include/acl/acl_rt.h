/* The device, contexts, streams and memory. */
#ifndef OPKILN_ACL_RT_H
#define OPKILN_ACL_RT_H

#include "acl_base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum aclrtRunMode { ACL_DEVICE = 0, ACL_HOST = 1 } aclrtRunMode;

typedef enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST = 0,
    ACL_MEMCPY_HOST_TO_DEVICE = 1,
    ACL_MEMCPY_DEVICE_TO_HOST = 2,
    ACL_MEMCPY_DEVICE_TO_DEVICE = 3
} aclrtMemcpyKind;

typedef enum aclrtMemMallocPolicy {
    ACL_MEM_MALLOC_HUGE_FIRST = 0,
    ACL_MEM_MALLOC_HUGE_ONLY = 1,
    ACL_MEM_MALLOC_NORMAL_ONLY = 2
} aclrtMemMallocPolicy;

/* There is one device, 0, which is always set. The run mode is ACL_HOST. */
aclError aclrtSetDevice(int32_t id);
aclError aclrtResetDevice(int32_t id);
aclError aclrtGetDevice(int32_t *id);
aclError aclrtGetDeviceCount(uint32_t *count);
aclError aclrtGetRunMode(aclrtRunMode *mode);

/* A new context becomes the thread's current one. A thread without one has the default context. */
aclError aclrtCreateContext(aclrtContext *context, int32_t id);
aclError aclrtSetCurrentContext(aclrtContext context);
aclError aclrtGetCurrentContext(aclrtContext *context);
aclError aclrtDestroyContext(aclrtContext context);

/* An operator or a copy runs on the calling thread, and each stream runs one at a time.
 * Synchronising or destroying a stream waits for what other threads have under way on it. NULL is
 * the default stream. */
aclError aclrtCreateStream(aclrtStream *stream);
aclError aclrtSynchronizeStream(aclrtStream stream);
aclError aclrtDestroyStream(aclrtStream stream);
aclError aclrtSynchronizeDevice(void);

/* Device and host memory are both ordinary memory, aligned to 64 bytes and not cleared. A copy or a
 * tensor that starts in such an allocation and reaches outside it is refused. A forked child shares
 * the allocations with its parent.
 */
aclError aclrtMalloc(void **ptr, size_t size, aclrtMemMallocPolicy policy);
aclError aclrtFree(void *ptr);
aclError aclrtMallocHost(void **ptr, size_t size);
aclError aclrtFreeHost(void *ptr);

aclError aclrtMemset(void *ptr, size_t maxCount, int32_t value, size_t count);
aclError aclrtMemcpy(void *dst, size_t destMax, const void *src, size_t count,
                     aclrtMemcpyKind kind);
aclError aclrtMemcpyAsync(void *dst, size_t destMax, const void *src, size_t count,
                          aclrtMemcpyKind kind, aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
