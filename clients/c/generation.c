#include "clients/c/generation.h"

#include "base/cleanup.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

struct counter_file {
    struct counter_file *next;
    dev_t device;
    ino_t inode; /* no other file gets the number while this one is mapped */
    void *page;
};

void generation_init(struct generation *generation)
{
    static const _Atomic uint64_t zero;
    atomic_init(&generation->counter, &zero);
    generation->files = NULL;
}

void generation_fini(struct generation *generation)
{
    for (struct counter_file *file = generation->files, *next; file; file = next) {
        next = file->next;
        munmap(file->page, sizeof(uint64_t));
        free(file);
    }
}

bool generation_follow(struct generation *generation, int fd, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || status.st_size < (off_t)sizeof(uint64_t))
        return fail(err, ERR_PROTOCOL, "the daemon sent no generation counter");

    struct counter_file *file = generation->files;
    while (file && (file->device != status.st_dev || file->inode != status.st_ino))
        file = file->next;
    if (!file) {
        AUTO_FREE struct counter_file *added = malloc(sizeof *added);
        if (!added)
            return fail_memory(err);
        void *page = mmap(NULL, sizeof(uint64_t), PROT_READ, MAP_SHARED, fd, 0);
        if (page == MAP_FAILED)
            return fail_errno(err, "map the daemon's generation counter");
        *added = (struct counter_file){ generation->files, status.st_dev, status.st_ino, page };
        file = generation->files = take(added);
    }
    atomic_store_explicit(&generation->counter, file->page, memory_order_release);
    return true;
}
