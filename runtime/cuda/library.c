#include "runtime/cuda/library.h"

#include <pthread.h>
#include <search.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct library {
    XXH128_hash_t hash; /* first, since the tree compares them */
    pthread_mutex_t lock;
    cu_library handle;
};

static void *libraries; /* a tree of tsearch() */
static pthread_mutex_t libraries_lock = PTHREAD_MUTEX_INITIALIZER;

static struct library *find_library(const char *text)
{
    struct library *new = malloc(sizeof *new);
    if (!new)
        return NULL;
    *new = (struct library){ XXH3_128bits(text, strlen(text)), PTHREAD_MUTEX_INITIALIZER };
    pthread_mutex_lock(&libraries_lock);
    struct library **node = (struct library **)tsearch(new, &libraries, XXH128_cmp);
    struct library *found = node ? *node : NULL;
    pthread_mutex_unlock(&libraries_lock);
    if (found != new)
        free(new);
    return found;
}

cu_kernel library_kernel(const char *text, const char *name, struct error *err)
{
    struct library *library = find_library(text);
    if (!library) {
        (void)fail_memory(err);
        return NULL;
    }
    cu_kernel found = NULL;
    pthread_mutex_lock(&library->lock);
    cu_library handle = library->handle;
    cu_result result =
        handle ? 0 : driver.cuLibraryLoadData(&handle, text, NULL, NULL, 0, NULL, NULL, 0);
    if (result == 0) {
        library->handle = handle;
        result = driver.cuLibraryGetKernel(&found, handle, name);
    }
    pthread_mutex_unlock(&library->lock);
    return driver_check(result, "load a kernel", err) ? found : NULL;
}
