#include "runtime/kernel.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

static bool header_is_valid(const struct image_header *header, const struct kernel_key *key,
                            size_t size)
{
    int n_entries = sink_has_stream(key->sink) ? N_ENTRIES : 1;
    for (int i = 0; i < n_entries; i++)
        if (header->entries[i] < sizeof *header || header->entries[i] >= size)
            return false;
    return header->magic == IMAGE_MAGIC && header->abi == LAUNCH_ABI && header->size == size;
}

static const struct image_header *map_image(const struct kernel_key *key, int fd, struct error *err)
{
    const int needed = F_SEAL_WRITE | F_SEAL_SHRINK;
    int seals = fcntl(fd, F_GET_SEALS);
    struct stat file;
    struct image_header header;
    if (seals < 0 || (seals & needed) != needed || fstat(fd, &file) < 0 ||
        pread(fd, &header, sizeof header, 0) != sizeof header ||
        !header_is_valid(&header, key, (size_t)file.st_size)) {
        error_set(err, ERR_VERSION, "the kernel image is not a sealed image of launch ABI %d",
                  LAUNCH_ABI);
        return NULL;
    }
    /* Private, because Linux before 6.7 refuses any shared mapping of a write-sealed file. */
    void *image = mmap(NULL, header.size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    if (image == MAP_FAILED) {
        error_set_errno(err, "map a kernel image");
        return NULL;
    }
    return image;
}

struct kernel *kernel_map(const struct kernel_key *key, int fd, struct error *err)
{
    AUTO_FREE struct kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel) {
        (void)fail_memory(err);
        return NULL;
    }
    kernel->image = map_image(key, fd, err);
    if (!kernel->image)
        return NULL;
    for (int i = 0; i < N_ENTRIES; i++)
        if (kernel->image->entries[i])
            kernel->entries[i] =
                (kernel_entry *)((char *)kernel->image + kernel->image->entries[i]);
    memcpy(&kernel->key, key, key_size(key));
    atomic_init(&kernel->n_refs, 1);
    return take(kernel);
}

void kernel_unref(struct kernel *kernel)
{
    if (kernel && atomic_fetch_sub_explicit(&kernel->n_refs, 1, memory_order_acq_rel) == 1) {
        munmap((void *)kernel->image, kernel->image->size);
        free(kernel);
    }
}
