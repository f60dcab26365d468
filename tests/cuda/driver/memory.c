/* A device's memory: allocations, pools, copies and fills. */
#include "tests/cuda/driver/driver.h"

#include <sys/mman.h>

enum {
    ALIGNMENT = 256,
    /* A larger allocation starts as zeros, and takes only the pages that are touched. */
    MAX_NOISY_BYTES = 256 << 20,
    /* So many freed allocations keep their addresses, so that a late use faults. */
    N_REMEMBERED = 64,
};

#define DEVICE_BYTES (UINT64_C(80) << 30)

struct allocation {
    char *pages, *bytes;
    size_t pages_size, size;
    CUdevice device;
    CUgraph graph; /* the one that allocates it at each launch */
    bool is_mapped;
    uint8_t margin; /* what the rest of its pages hold */
    struct allocation *next;
};

struct CUmemPoolHandle_st {
    CUdevice device;
};

static struct allocation *allocations; /* those that no call has freed yet */

static CUdeviceptr address_of(const struct allocation *allocation)
{
    return (uintptr_t)allocation->bytes + device_offset(allocation->device);
}

/* The host's address for `size` bytes that lie in one allocation. */
static CUresult find_bytes(CUdeviceptr address, size_t size, char **bytes)
{
    for (struct allocation *each = allocations; each; each = each->next) {
        size_t offset = address - address_of(each);
        if (offset < each->size && size <= each->size - offset) {
            *bytes = each->bytes + offset;
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_INVALID_VALUE;
}

/* Allocating and freeing */

/* It lies against one guard page or the other, as near as its alignment lets it. */
static CUresult reserve(CUdevice device, size_t size, struct allocation **reserved)
{
    if (size == 0 || size > DEVICE_BYTES)
        return size ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_VALUE;
    struct allocation *new = allocate(sizeof *new);
    new->size = size;
    new->pages_size = div_ceil((int64_t)size, PAGE) * PAGE;
    new->pages = reserve_pages(new->pages_size);
    new->bytes = new->pages + (noise() & 1024 ? (new->pages_size - size) & -(size_t)ALIGNMENT : 0);
    new->device = device;
    new->next = allocations;
    allocations = *reserved = new;
    counts.allocations++;
    return CUDA_SUCCESS;
}

static void map(struct allocation *allocation)
{
    if (allocation->is_mapped)
        die("a graph was launched again before its allocation was freed");
    allocation->is_mapped = true;
    protect(allocation->pages, allocation->pages_size, PROT_READ | PROT_WRITE);
    char *end = allocation->bytes + allocation->size;
    for (size_t at = 0; allocation->size <= MAX_NOISY_BYTES && at < allocation->size; at += 8)
        *(uint64_t *)(allocation->bytes + at) = noise();
    allocation->margin = (uint8_t)(noise() | 1);
    memset(allocation->pages, allocation->margin, allocation->bytes - allocation->pages);
    memset(end, allocation->margin, allocation->pages + allocation->pages_size - end);
}

static void check_margin(const struct allocation *allocation, const char *first, const char *end)
{
    for (const char *at = first; at < end; at++)
        if ((uint8_t)*at != allocation->margin)
            die("byte %td of an allocation of %zu was written", at - allocation->bytes,
                allocation->size);
}

static void unmap(struct allocation *allocation)
{
    static struct allocation *remembered[N_REMEMBERED];
    static unsigned n_freed;
    if (!allocation->is_mapped)
        die("memory was freed on a stream that had not waited for its allocation");
    check_margin(allocation, allocation->pages, allocation->bytes);
    check_margin(allocation, allocation->bytes + allocation->size,
                 allocation->pages + allocation->pages_size);
    allocation->is_mapped = false;
    if (mmap(allocation->pages, allocation->pages_size, PROT_NONE,
             MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) == MAP_FAILED)
        die("cannot unmap an allocation");
    if (allocation->graph)
        return;
    struct allocation **oldest = &remembered[n_freed++ % N_REMEMBERED];
    if (*oldest)
        munmap((*oldest)->pages - PAGE, (*oldest)->pages_size + 2L * PAGE);
    free(*oldest);
    *oldest = allocation;
}

static CUresult find_allocation(CUdeviceptr address, struct allocation ***link)
{
    for (*link = &allocations; **link; *link = &(**link)->next)
        if (address_of(**link) == address)
            return CUDA_SUCCESS;
    return CUDA_ERROR_INVALID_VALUE;
}

static struct allocation *forget(struct allocation **link)
{
    struct allocation *allocation = *link;
    *link = allocation->next;
    counts.allocations--;
    return allocation;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size)
{
    ENTER();
    CUcontext context;
    struct allocation *allocation;
    TRY(context_current(&context));
    TRY(capture_forbid());
    TRY(reserve(context->device, size, &allocation));
    map(allocation);
    *address = address_of(allocation);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address)
{
    ENTER();
    CUcontext context;
    struct allocation **link;
    TRY(context_current(&context));
    TRY(find_allocation(address, &link));
    TRY(capture_forbid());
    TRY(streams_finish(context));
    unmap(forget(link));
    return CUDA_SUCCESS;
}

/* The same in a stream's order */

struct change {
    struct work work;
    void (*apply)(struct allocation *allocation);
    struct allocation *allocation;
};

static void run_change(const struct work *work)
{
    const struct change *change = (const struct change *)work;
    change->apply(change->allocation);
}

static CUresult allocate_on(CUstream stream, CUdevice device, size_t size, CUdeviceptr *address)
{
    struct change change = { WORK(struct change, run_change), map };
    if (!stream_graph(stream))
        TRY(capture_forbid());
    TRY(reserve(device, size, &change.allocation));
    change.allocation->graph = stream_graph(stream);
    CUresult result = stream_add(stream, &change.work);
    if (result == CUDA_SUCCESS)
        *address = address_of(change.allocation);
    else
        free(forget(&allocations));
    return result;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream)
{
    ENTER();
    TRY(stream_resolve(&stream));
    return allocate_on(stream, stream_device(stream), size, address);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                 CUstream stream)
{
    ENTER();
    TRY(stream_resolve(&stream));
    return pool ? allocate_on(stream, pool->device, size, address) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    ENTER();
    struct allocation **link;
    TRY(stream_resolve(&stream));
    TRY(find_allocation(address, &link));
    if (!stream_graph(stream))
        TRY(capture_forbid());
    else if (!(*link)->graph)
        return CUDA_ERROR_INVALID_VALUE; /* a graph can free only what a graph allocates */
    struct change change = { WORK(struct change, run_change), unmap, *link };
    TRY(stream_add(stream, &change.work));
    forget(link);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    ENTER();
    CUmemPoolProps plain;
    memset(&plain, 0, sizeof plain);
    plain.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    plain.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    plain.location.id = properties->location.id;
    if (memcmp((const char *)properties, (char *)&plain, sizeof plain) != 0 ||
        !capability_of(plain.location.id))
        return CUDA_ERROR_INVALID_VALUE;
    TRY(capture_forbid());
    *pool = allocate(sizeof **pool);
    (*pool)->device = plain.location.id;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    ENTER();
    return pool && value && attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
               ? CUDA_SUCCESS
               : CUDA_ERROR_INVALID_VALUE;
}

/* Copies and fills */

struct copy {
    struct work work;
    char *to;
    const char *from; /* NULL for a fill */
    size_t size;
    uint8_t filler;
};

static void run_copy(const struct work *work)
{
    const struct copy *copy = (const struct copy *)work;
    if (copy->from && copy->to < copy->from + copy->size && copy->from < copy->to + copy->size)
        die("the two sides of a copy overlap");
    if (copy->from)
        memcpy(copy->to, copy->from, copy->size);
    else
        memset(copy->to, copy->filler, copy->size);
}

/* `to` and `from` are NULL for a side that is not the device's. */
static CUresult add_copy(CUstream stream, struct copy copy, const CUdeviceptr *to,
                         const CUdeviceptr *from)
{
    ENTER();
    TRY(stream_resolve(&stream));
    if (copy.size == 0)
        return CUDA_SUCCESS;
    if (to)
        TRY(find_bytes(*to, copy.size, &copy.to));
    if (from)
        TRY(find_bytes(*from, copy.size, (char **)&copy.from));
    copy.work = (struct work)WORK(struct copy, run_copy);
    return stream_add(stream, &copy.work);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char filler, size_t size, CUstream stream)
{
    return add_copy(stream, (struct copy){ .size = size, .filler = filler }, &to, NULL);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    return add_copy(stream, (struct copy){ .size = size }, &to, &from);
}

/* These two take the host's memory to be pinned, so it is used only when the stream gets there. */
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    return add_copy(stream, (struct copy){ .to = to, .size = size }, NULL, &from);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    return add_copy(stream, (struct copy){ .from = from, .size = size }, &to, NULL);
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char filler, size_t size)
{
    return cuMemsetD8Async(to, filler, size, NULL);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size)
{
    return cuMemcpyDtoDAsync(to, from, size, NULL);
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size)
{
    TRY(cuMemcpyDtoHAsync(to, from, size, NULL));
    return cuStreamSynchronize(NULL);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size)
{
    TRY(cuMemcpyHtoDAsync(to, from, size, NULL));
    return cuStreamSynchronize(NULL);
}
