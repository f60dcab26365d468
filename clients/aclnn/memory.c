/* Memory and copies. All memory is from opkiln_alloc(), so a served run copies nothing. */
#include "memory.h"

#include "session.h"
#include "stream.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

static void *allocations; /* a tsearch() tree, by address */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void before_fork(void)
{
    pthread_rwlock_wrlock(&lock);
}

static void after_fork(void)
{
    pthread_rwlock_unlock(&lock);
}

/* Unlocking is not enough: the lock knows its writer by thread id, and counts waiters that the
 * child does not have. The unlock is still there because ThreadSanitizer needs to see it. */
static void after_fork_in_child(void)
{
    pthread_rwlock_unlock(&lock);
    lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

/* Allocations that touch compare equal, so a search for an empty one at some address finds the
 * allocation around that address. */
static int compare_allocations(const void *left, const void *right)
{
    const struct allocation *a = left, *b = right;
    if ((uintptr_t)a->data + a->size < (uintptr_t)b->data)
        return -1;
    return (uintptr_t)b->data + b->size < (uintptr_t)a->data;
}

/* With the lock held. */
static struct allocation *find(const void *address)
{
    struct allocation **found =
        tfind(&(struct allocation){ (char *)address }, &allocations, compare_allocations);
    return found ? *found : NULL;
}

bool allocation_find(const void *address, struct allocation *allocation)
{
    pthread_rwlock_rdlock(&lock);
    const struct allocation *found = find(address);
    if (found)
        *allocation = *found;
    pthread_rwlock_unlock(&lock);
    return found != NULL;
}

static bool allocation_add(struct allocation allocation)
{
    struct allocation *kept = malloc(sizeof *kept);
    if (!kept)
        return false;
    *kept = allocation;
    pthread_rwlock_wrlock(&lock);
    bool is_added = tsearch(kept, &allocations, compare_allocations) != NULL;
    pthread_rwlock_unlock(&lock);
    if (!is_added)
        free(kept);
    return is_added;
}

/* Linux grants shared memory of any size, and kills the process when it touches too much. So a size
 * that cannot fit is refused here. */
static bool exceeds_the_machine(size_t size)
{
    struct sysinfo machine;
    return size > 1 << 28 && sysinfo(&machine) == 0 &&
           size / machine.mem_unit > machine.totalram + machine.totalswap;
}

/* Each allocation holds the session. It has a spare byte, so that its end is not another's start.
 */
static aclError allocate(const char *function, void **ptr, size_t size, bool is_host)
{
    if (!ptr)
        return fail_in(function, ACL_ERROR_INVALID_PARAM, "ptr is NULL");
    if (exceeds_the_machine(size))
        return fail_in(function, ACL_ERROR_BAD_ALLOC,
                       "%zu bytes are more than this machine's memory", size);
    aclError status = session_hold(function);
    if (status)
        return status;
    void *data = NULL;
    if (opkiln_alloc(session.client, size + (size < SIZE_MAX), &data))
        status = fail_in(function, ACL_ERROR_BAD_ALLOC, "no memory for %zu bytes: %s", size,
                         opkiln_last_error());
    else if (!allocation_add((struct allocation){ data, size, is_host }))
        status = fail_memory(function);
    if (status) {
        opkiln_free(session.client, data);
        session_release();
    } else {
        *ptr = data;
    }
    return status;
}

static aclError release(const char *function, void *ptr, bool is_host)
{
    if (!ptr)
        return ACL_SUCCESS;
    pthread_rwlock_wrlock(&lock);
    struct allocation *allocation = find(ptr);
    bool is_ours = allocation && allocation->data == ptr && allocation->is_host == is_host;
    if (is_ours)
        tdelete(allocation, &allocations, compare_allocations);
    pthread_rwlock_unlock(&lock);
    if (!is_ours)
        return fail_in(function, ACL_ERROR_INVALID_PARAM, "%p is not from %s(), or is freed", ptr,
                       is_host ? "aclrtMallocHost" : "aclrtMalloc");
    free(allocation);
    opkiln_free(session.client, ptr);
    session_release();
    return ACL_SUCCESS;
}

aclError aclrtMalloc(void **ptr, size_t size, aclrtMemMallocPolicy policy)
{
    if ((unsigned)policy > ACL_MEM_MALLOC_NORMAL_ONLY)
        return fail(ACL_ERROR_INVALID_PARAM, "%d is not an aclrtMemMallocPolicy", (int)policy);
    return allocate(__func__, ptr, size, false);
}

aclError aclrtFree(void *ptr)
{
    return release(__func__, ptr, false);
}

aclError aclrtMallocHost(void **ptr, size_t size)
{
    return allocate(__func__, ptr, size, true);
}

aclError aclrtFreeHost(void *ptr)
{
    return release(__func__, ptr, true);
}

/* `count` must not be 0. */
static bool check_range(const char *function, const char *name, const void *start, size_t count)
{
    struct allocation allocation;
    if (!start)
        return fail_in(function, false, "%s is NULL", name);
    if (!allocation_find(start, &allocation))
        return true;
    size_t n_left = allocation.size - (size_t)((const char *)start - allocation.data);
    return count <= n_left ||
           fail_in(function, false, "count is %zu, but the block of %s ends after %zu bytes", count,
                   name, n_left);
}

aclError aclrtMemset(void *ptr, size_t maxCount, int32_t value, size_t count)
{
    if (count > maxCount)
        return fail(ACL_ERROR_INVALID_PARAM, "count is %zu, but maxCount is %zu", count, maxCount);
    if (count == 0)
        return ACL_SUCCESS;
    if (!check_range(__func__, "ptr", ptr, count))
        return ACL_ERROR_INVALID_PARAM;
    memset(ptr, value, count);
    return ACL_SUCCESS;
}

static aclError copy(const char *function, void *dst, size_t destMax, const void *src, size_t count,
                     aclrtMemcpyKind kind)
{
    if ((unsigned)kind > ACL_MEMCPY_DEVICE_TO_DEVICE)
        return fail_in(function, ACL_ERROR_INVALID_PARAM, "%d is not an aclrtMemcpyKind",
                       (int)kind);
    if (count > destMax)
        return fail_in(function, ACL_ERROR_INVALID_PARAM, "count is %zu, but destMax is %zu", count,
                       destMax);
    if (count == 0) /* an empty std::vector's data() is NULL */
        return ACL_SUCCESS;
    if (!check_range(function, "dst", dst, count) || !check_range(function, "src", src, count))
        return ACL_ERROR_INVALID_PARAM;
    memmove(dst, src, count);
    return ACL_SUCCESS;
}

aclError aclrtMemcpy(void *dst, size_t destMax, const void *src, size_t count, aclrtMemcpyKind kind)
{
    return copy(__func__, dst, destMax, src, count, kind);
}

aclError aclrtMemcpyAsync(void *dst, size_t destMax, const void *src, size_t count,
                          aclrtMemcpyKind kind, aclrtStream stream)
{
    if (!stream_enter(__func__, stream))
        return ACL_ERROR_INVALID_PARAM;
    aclError status = copy(__func__, dst, destMax, src, count, kind);
    stream_leave(stream);
    return status;
}
