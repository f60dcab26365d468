#include "clients/c/generation.h"

#include "base/cleanup.h"

#include <sys/mman.h>
#include <sys/stat.h>

static const struct generation_file none;

void generation_init(struct generation *generation)
{
    atomic_init(&generation->file, &none);
    atomic_init(&generation->n_followed, 0);
    generation->fd = -1;
}

void generation_fini(struct generation *generation)
{
    if (generation->file != &none)
        munmap((void *)generation->file, sizeof none);
    close_fd(&generation->fd);
}

/* Release 0.1.0's file has only the counter, and the rest of its page reads as zero. */
bool generation_follow(struct generation *generation, int *fd, struct error *err)
{
    struct stat given, own;
    if (fstat(*fd, &given) < 0 || given.st_size < (off_t)sizeof none.counter)
        return fail(err, ERR_PROTOCOL, "the daemon sent no generation counter");
    if (fstat(generation->fd, &own) == 0 && own.st_dev == given.st_dev &&
        own.st_ino == given.st_ino)
        return true;

    void *page = mmap(NULL, sizeof none, PROT_READ, MAP_SHARED, *fd, 0);
    if (page == MAP_FAILED)
        return fail_errno(err, "map the daemon's generation counter");
    generation->n_followed++; /* first, so that whoever reads the new file also sees this */
    if (generation->file == &none) {
        generation->file = page;
    } else if (mremap(page, sizeof none, sizeof none, MREMAP_MAYMOVE | MREMAP_FIXED,
                      generation->file) == MAP_FAILED) {
        error_set_errno(err, "map the daemon's generation counter");
        munmap(page, sizeof none);
        return false;
    }
    close_fd(&generation->fd);
    generation->fd = take_fd(fd);
    return true;
}

bool generation_is_on_disk(const struct generation *generation)
{
    struct stat file;
    return fstat(generation->fd, &file) == 0 && file.st_nlink > 0;
}
