#include "daemon/process/generation.h"

#include "base/cleanup.h"
#include "base/system.h"
#include "proto/generation.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* The file is written in place and never truncated, because clients have it mapped. */
static bool put(const struct generation *generation, const void *field, size_t size, off_t offset,
                struct error *err)
{
    return pwrite(generation->writer, field, size, offset) == (ssize_t)size ||
           fail_errno(err, "write the generation counter");
}

/* The counter is never below the time of day, so no value repeats even if its file is deleted. */
bool generation_raise(struct generation *generation, struct error *err)
{
    uint64_t counter, now_us = (uint64_t)time_of_day_us();
    if (pread(generation->writer, &counter, sizeof counter, 0) != sizeof counter)
        counter = 0;
    counter = counter < now_us ? now_us : counter + 1;
    return put(generation, &counter, sizeof counter, 0, err);
}

void generation_raise_at(const char *path)
{
    AUTO_CLOSE int file = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct error unused;
    generation_raise(&(struct generation){ .writer = file }, &unused);
}

/* Has Linux mark `owner` when this thread ends. The list replaces the C library's, which is empty,
 * since the daemon has no robust mutex. Such a mutex would show other users our addresses. */
static bool become_owner(const struct generation *generation, bool is_on_demand, struct error *err)
{
    static struct robust_list_head head;
    static struct robust_list entry;
    uint32_t fields[] = { (uint32_t)getpid(), is_on_demand };
    struct generation_file *file =
        mmap(NULL, sizeof *file, PROT_READ | PROT_WRITE, MAP_SHARED, generation->writer, 0);
    if (file == MAP_FAILED)
        return fail_errno(err, "map the generation counter");
    entry.next = &head.list;
    head = (struct robust_list_head){ { &entry }, (long)&file->owner - (long)&entry };
    syscall(SYS_set_robust_list, &head, sizeof head);
    return put(generation, fields, sizeof fields, offsetof(struct generation_file, owner), err);
}

static bool open_both(struct generation *generation, const char *path, struct error *err)
{
    generation->writer = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600)
                              : memfd_new("opkiln-generation", sizeof(struct generation_file), err);
    char again[32];
    snprintf(again, sizeof again, "/proc/self/fd/%d", generation->writer);
    /* A memfd's own mode would let another user open it again for writing. */
    if (generation->writer >= 0 && (path || fchmod(generation->writer, 0600) == 0))
        generation->reader = open(again, O_RDONLY | O_CLOEXEC);
    return generation->reader >= 0 || fail_errno(err, "open %s", path ?: "a generation counter");
}

bool generation_open(struct generation *generation, const char *path, bool is_on_demand,
                     struct error *err)
{
    if (open_both(generation, path, err) && generation_raise(generation, err) &&
        become_owner(generation, is_on_demand, err))
        return true;
    generation_close(generation);
    return false;
}

void generation_close(struct generation *generation)
{
    /* This is the last word for clients of release 0.1.0, which do not read `owner`. */
    struct stat file;
    struct error unused;
    if (generation->writer >= 0 && fstat(generation->writer, &file) == 0 && file.st_nlink == 0)
        generation_raise(generation, &unused);
    close_fd(&generation->reader);
    close_fd(&generation->writer);
}
