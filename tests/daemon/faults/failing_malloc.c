/* Preloaded, it makes one chosen allocation fail, and counts the blocks that are live. The test
 * steers it through the file that FAILING_MALLOC names, which both map. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

struct control {
    _Atomic int64_t countdown; /* the allocation that takes it from 1 to 0 fails */
    _Atomic int64_t n_live;
};

static struct control unsteered, *control = &unsteered;

/* Taken out of the environment, so that a daemon's workers are left alone. */
__attribute__((constructor)) static void attach(void)
{
    const char *path = getenv("FAILING_MALLOC");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    control = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    unsetenv("FAILING_MALLOC");
    unsetenv("LD_PRELOAD");
}

static bool must_fail(void)
{
    if (control->countdown <= 0 || atomic_fetch_sub(&control->countdown, 1) != 1)
        return false;
    errno = ENOMEM;
    return true;
}

/* The C library's function, or a sanitizer's. */
#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(name) *next;                                                             \
        if (!next)                                                                                 \
            next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);                                    \
        next;                                                                                      \
    })

/* dlsym() frees the text of its last error, so free() itself could not look this up. */
static void (*next_free)(void *);

static void *count(void *block)
{
    next_free = NEXT(free);
    control->n_live += block != NULL;
    return block;
}

EXPORT void *malloc(size_t size)
{
    return must_fail() ? NULL : count(NEXT(malloc)(size));
}

EXPORT void *calloc(size_t nmemb, size_t size)
{
    return must_fail() ? NULL : count(NEXT(calloc)(nmemb, size));
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return must_fail() ? NULL : count(NEXT(aligned_alloc)(alignment, size));
}

EXPORT void *realloc(void *ptr, size_t size)
{
    if (size && must_fail())
        return NULL;
    void *block = NEXT(realloc)(ptr, size);
    control->n_live -= ptr && !size;
    return ptr ? block : count(block);
}

EXPORT void free(void *ptr)
{
    if (!ptr)
        return;
    control->n_live--;
    (next_free ?: NEXT(free))(ptr);
}
