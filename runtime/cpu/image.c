#include "runtime/cpu/image.h"

#include "runtime/cpu/names.h"

#include <sys/mman.h>

static void unload(struct ref *ref)
{
    struct cpu_kernel *loaded = CONTAINER_OF(ref, struct cpu_kernel, kernel.ref);
    if (!loaded->is_named)
        munmap((void *)loaded->kernel.image, loaded->kernel.image->size);
    free(loaded);
}

static const struct image_header *map(const struct image_header *header, int fd, struct error *err)
{
    /* Private, because Linux before 6.7 refuses any shared mapping of a write-sealed file. */
    void *image =
        mmap(NULL, header->size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    if (image != MAP_FAILED)
        return image;
    error_set_errno(err, "map a kernel image");
    return NULL;
}

struct kernel *image_load(const struct kernel_key *key, const struct image_header *header, int fd,
                          struct error *err)
{
    AUTO_FREE struct cpu_kernel *loaded = calloc(1, sizeof *loaded);
    if (!loaded) {
        (void)fail_memory(err);
        return NULL;
    }
    loaded->is_named = names_are_wanted();
    const struct image_header *image =
        loaded->is_named ? names_map(key, header, fd, err) : map(header, fd, err);
    if (!image)
        return NULL;
    for (int i = 0; i < key_sink(key)->n_passes; i++)
        loaded->entries[i] = (kernel_entry *)((char *)image + header->entries[i]);
    loaded->kernel.image = image;
    ref_init(&loaded->kernel.ref, unload);
    return &take(loaded)->kernel;
}
