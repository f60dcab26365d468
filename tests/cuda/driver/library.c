/* Loading images, and queueing their launches. */
#include "tests/cuda/driver/driver.h"

#include <stdio.h>
#include <sys/mman.h>

static unsigned n_at_ends;

/* The number after a directive of the PTX, or 0. */
static long number_after(const char *ptx, const char *directive, char **rest)
{
    const char *at = strstr(ptx, directive);
    return at ? strtol(at + strlen(directive), rest, 10) : 0;
}

/* CUDA 12.0 reads PTX 8.0, and the two numbers have risen together since. */
static CUresult check_version(const char *ptx)
{
    char *rest;
    long major = number_after(ptx, "\n.version ", &rest);
    if (!major || *rest != '.')
        return CUDA_ERROR_INVALID_IMAGE;
    long needed = (major + 4) * 1000 + strtol(rest + 1, NULL, 10) * 10;
    return needed <= driver_version() ? CUDA_SUCCESS : CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
}

static kernel_entry *map_code(const char *image)
{
    struct image_header header;
    memcpy(&header, image, sizeof header);
    char *code = reserve_pages(header.size);
    protect(code, header.size, PROT_READ | PROT_WRITE);
    memcpy(code, image, header.size);
    protect(code, header.size, PROT_READ | PROT_EXEC);
    return (kernel_entry *)(code + header.entries[ENTRY_RUN]);
}

/* The lowering follows the text's NUL, if the header before the text counts that many bytes. */
static const char *find_lowering(const char *ptx, struct lowering *lowering)
{
    struct image_header header;
    memcpy(&header, ptx - sizeof header, sizeof header);
    size_t text_size = strlen(ptx) + 1;
    if (header.magic != IMAGE_MAGIC || header.size < sizeof header + text_size + sizeof *lowering)
        return NULL;
    memcpy(lowering, ptx + text_size, sizeof *lowering);
    return lowering->magic == LOWERING_MAGIC ? ptx + text_size + sizeof *lowering : NULL;
}

CUresult cuLibraryLoadData(CUlibrary *loaded, const void *code, CUjit_option *jit_options,
                           void **jit_values, unsigned n_jit_options, CUlibraryOption *options,
                           void **values, unsigned n_options)
{
    ENTER();
    if ((n_jit_options && !(jit_options && jit_values)) || (n_options && !(options && values)))
        return CUDA_ERROR_INVALID_VALUE;
    TRY(check_version(code));
    struct lowering lowering;
    const char *image = find_lowering(code, &lowering);
    if (!image)
        return CUDA_ERROR_INVALID_IMAGE;

    CUlibrary library = allocate(sizeof *library);
    *library =
        (struct CUlib_st){ map_code(image), (int)number_after(code, "\n.target sm_", NULL),
                           lowering.n_entries, lowering.shared_bytes, lowering.shared_alignment };
    for (uint32_t i = 0; i < lowering.n_entries; i++)
        library->kernels[i] = (struct CUkern_st){ lowering.entries[i], i, library };
    counts.libraries++;
    *loaded = library;
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    ENTER();
    if (!library)
        return CUDA_ERROR_INVALID_HANDLE;
    for (uint32_t i = 0; i < library->n_kernels; i++) {
        if (strcmp(name, library->kernels[i].entry.name) == 0) {
            *kernel = &library->kernels[i];
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_NOT_FOUND;
}

static void run_launch(const struct work *work)
{
    grid_run((const struct launch *)work);
}

/* It takes only what opkiln needs: one dimension, whole warps and one parameter. */
CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra)
{
    ENTER();
    TRY(stream_resolve(&stream));
    CUkernel kernel = (CUkernel)function;
    if (!kernel)
        return CUDA_ERROR_INVALID_HANDLE;
    if (grid_x == 0 || grid_x > INT32_MAX || grid_y != 1 || grid_z != 1 || block_x == 0 ||
        block_x > MAX_BLOCK_THREADS || block_x % WARP_THREADS || block_y != 1 || block_z != 1 ||
        shared_bytes || !parameters || extra)
        return CUDA_ERROR_INVALID_VALUE;
    if (kernel->library->capability > capability_of(stream_device(stream)))
        return CUDA_ERROR_INVALID_PTX;

    struct launch launch = {
        { run_launch, offsetof(struct launch, parameter) + kernel->entry.parameter_bytes },
        kernel,
        stream_device(stream),
        grid_x,
        block_x,
        n_at_ends,
    };
    memcpy(launch.parameter, parameters[0], kernel->entry.parameter_bytes);
    TRY(stream_add(stream, &launch.work));
    counts.launches++;
    return CUDA_SUCCESS;
}

void stand_in_run_only_ends(unsigned n)
{
    n_at_ends = n;
}
