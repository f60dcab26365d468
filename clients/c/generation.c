#include "clients/c/generation.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

static const struct generation_file none;

void generation_init(struct generation *generation)
{
    *generation = (struct generation){ .file = &none };
}

void generation_fini(struct generation *generation)
{
    if (generation->file != &none)
        munmap((void *)generation->file, sizeof none);
}

static bool is_followed(const struct generation *generation, const struct stat *file)
{
    return file->st_dev == generation->device && file->st_ino == generation->inode;
}

/* Release 0.1.0's file has only the counter, and the rest of its page reads as zero. */
bool generation_follow(struct generation *generation, int fd, const struct sockaddr_un *address,
                       struct error *err)
{
    struct stat given;
    if (fstat(fd, &given) < 0 || given.st_size < (off_t)sizeof none.counter)
        return fail(err, ERR_PROTOCOL, "the daemon sent no generation counter");
    if (is_followed(generation, &given))
        return true;

    void *page = mmap(NULL, sizeof none, PROT_READ, MAP_SHARED, fd, 0);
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
    generation->device = given.st_dev;
    generation->inode = given.st_ino;
    generation->address = *address;
    return true;
}

bool generation_is_on_disk(const struct generation *generation)
{
    char path[sizeof generation->address.sun_path + sizeof GENERATION_SUFFIX];
    snprintf(path, sizeof path, "%s" GENERATION_SUFFIX, generation->address.sun_path);
    struct stat file;
    return stat(path, &file) == 0 && is_followed(generation, &file);
}
