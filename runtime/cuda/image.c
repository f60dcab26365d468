#include "runtime/cuda/image.h"

#include "runtime/cuda/library.h"

#include <inttypes.h>
#include <sys/mman.h>

struct ptx_kernel {
    struct kernel kernel;
    _Atomic(cu_kernel) entries[N_GRID_ENTRIES];
};

static void unmap(struct ref *ref)
{
    struct ptx_kernel *ptx = CONTAINER_OF(ref, struct ptx_kernel, kernel.ref);
    munmap((void *)ptx->kernel.image, ptx->kernel.image->size);
    free(ptx);
}

struct kernel *ptx_map(const struct kernel_key *key, const struct image_header *header, int fd,
                       struct error *err)
{
    (void)key;
    AUTO_FREE struct ptx_kernel *ptx = calloc(1, sizeof *ptx);
    void *image = ptx ? mmap(NULL, header->size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    if (image == MAP_FAILED) {
        error_set_errno(err, "map a kernel image");
        return NULL;
    }
    ptx->kernel.image = image;
    ref_init(&ptx->kernel.ref, unmap);
    return &take(ptx)->kernel;
}

static COLD cu_kernel load_entry(struct ptx_kernel *ptx, enum grid_entry entry, struct error *err)
{
    const struct image_header *image = ptx->kernel.image;
    const char *text = (const char *)image + image->entries[ENTRY_RUN];
    return ptx->entries[entry] = library_kernel(text, grid_entry_names[entry], err);
}

bool ptx_launch(const struct kernel *kernel, enum grid_entry entry, int64_t n_blocks, void *args,
                const struct stream *stream, struct error *err)
{
    struct ptx_kernel *ptx = CONTAINER_OF(kernel, struct ptx_kernel, kernel);
    if (n_blocks > INT32_MAX)
        return fail(err, ERR_LIMIT,
                    "the kernel needs %" PRId64 " blocks of threads, and a GPU takes %d", n_blocks,
                    INT32_MAX);
    cu_kernel function = ptx->entries[entry];
    function = function ?: load_entry(ptx, entry, err);
    return function &&
           driver_check(driver.cuLaunchKernel((cu_function)function, (unsigned)n_blocks, 1, 1,
                                              BLOCK_THREADS, 1, 1, 0, stream->handle, &args, NULL),
                        "launch a kernel", err);
}
