#include "daemon/jit.h"

#include "base/system.h"
#include "daemon/log.h"

#include <stdio.h>

/* One key on its way. It passes through the steps below in order, leaving at any that can answer.
 */
struct flight {
    struct jit *jit;
    struct kernel_key key;
    LIST_ENTRY(flight) link;
    STAILQ_HEAD(, jit_waiter) waiters;
    int n_waiters;
    bool is_compiling;

    struct disk_task disk_task;
    struct compile_task compile_task;
    struct jit_waiter for_dynamic;
    struct text image;
    int64_t n_variants;
    int64_t compile_us;
};

static void free_flight(struct flight *flight)
{
    text_fini(&flight->image);
    free(flight);
}

static void land(struct flight *flight, struct kernel *kernel, const struct error *err)
{
    LIST_REMOVE(flight, link);
    for (struct jit_waiter *waiter; (waiter = STAILQ_FIRST(&flight->waiters));) {
        STAILQ_REMOVE_HEAD(&flight->waiters, link);
        waiter->done(waiter, kernel, err);
    }
}

/* The memfd is not kept: thousands of kernels must not mean thousands of fds. */
static void land_image(struct flight *flight)
{
    struct error err;
    AUTO_CLOSE int fd =
        memfd_new_constant("opkiln-kernel", flight->image.data, flight->image.size, &err);
    AUTO_KERNEL struct kernel *kernel = fd < 0 ? NULL : kernel_map(&flight->key, fd, &err);
    if (kernel)
        kernel_table_add(&flight->jit->memory, kernel);
    land(flight, kernel, kernel ? NULL : &err);
}

static void store(struct disk_task *task, void *cache)
{
    struct flight *flight = CONTAINER_OF(task, struct flight, disk_task);
    struct error err;
    if (!cache_put(cache, &flight->key, flight->image.data, flight->image.size, flight->compile_us,
                   &err))
        log_line("a kernel will not outlast this daemon: %s", err.message);
}

static void on_stored(struct disk_task *task)
{
    free_flight(CONTAINER_OF(task, struct flight, disk_task));
}

static void on_compiled(struct compile_task *task, const struct compiled *result,
                        const struct error *err)
{
    struct flight *flight = CONTAINER_OF(task, struct flight, compile_task);
    struct jit *jit = flight->jit;
    if (!result) {
        jit->n_failed_compiles++;
        land(flight, NULL, err);
        free_flight(flight);
        return;
    }
    jit->n_compiles++;
    jit->n_shared_compiles += flight->n_waiters - 1;
    flight->compile_us = result->elapsed_us;
    text_add_bytes(&flight->image, result->parts[0], result->part_sizes[0]);
    /* Queued before anyone is answered, so that whatever they ask of the cache next finds it. */
    flight->disk_task = (struct disk_task){ .run = store, .done = on_stored };
    disk_submit(&jit->disk, &flight->disk_task);
    land_image(flight);
}

static void on_dynamic(struct jit_waiter *waiter, struct kernel *kernel, const struct error *err)
{
    struct flight *flight = CONTAINER_OF(waiter, struct flight, for_dynamic);
    if (kernel) { /* kept under the baked key too, so that it is not sought on disk each time */
        text_add_bytes(&flight->image, kernel->image, kernel->image->size);
        land_image(flight);
    } else {
        land(flight, NULL, err);
    }
    free_flight(flight);
}

static bool is_past_the_cap(const struct flight *flight)
{
    int64_t n_variants = flight->n_variants;
    const struct flight *other;
    LIST_FOREACH(other, &flight->jit->flights, link)
    {
        struct kernel_key sibling = flight->key;
        sibling.n_cols = other->key.n_cols;
        n_variants += other->is_compiling && sibling.n_cols && key_equal(&sibling, &other->key);
    }
    return flight->key.n_cols && n_variants >= MAX_VARIANTS;
}

static void look_up(struct disk_task *task, void *cache)
{
    struct flight *flight = CONTAINER_OF(task, struct flight, disk_task);
    struct error err;
    if (!cache_get(cache, &flight->key, &flight->image, &err) ||
        (flight->key.n_cols &&
         !cache_count_variants(cache, &flight->key, &flight->n_variants, &err)))
        log_line("treating a cache error as a miss: %s", err.message);
}

static void on_looked_up(struct disk_task *task)
{
    struct flight *flight = CONTAINER_OF(task, struct flight, disk_task);
    struct jit *jit = flight->jit;
    if (flight->image.size) {
        jit->n_cache_hits += flight->n_waiters;
        land_image(flight);
        free_flight(flight);
    } else if (is_past_the_cap(flight)) {
        struct kernel_key dynamic = flight->key;
        dynamic.n_cols = 0;
        flight->for_dynamic.done = on_dynamic;
        jit_get(jit, &dynamic, &flight->for_dynamic);
    } else {
        flight->is_compiling = true;
        flight->compile_task = (struct compile_task){ .key = &flight->key, .done = on_compiled };
        workers_submit(&jit->workers, &flight->compile_task);
    }
}

static struct flight *find_or_start_flight(struct jit *jit, const struct kernel_key *key)
{
    struct flight *flight;
    LIST_FOREACH(flight, &jit->flights, link)
    if (key_equal(&flight->key, key))
        return flight;

    flight = calloc(1, sizeof *flight);
    if (!flight)
        return NULL;
    flight->jit = jit;
    memcpy(&flight->key, key, key_size(key));
    STAILQ_INIT(&flight->waiters);
    LIST_INSERT_HEAD(&jit->flights, flight, link);
    flight->disk_task = (struct disk_task){ .run = look_up, .done = on_looked_up };
    disk_submit(&jit->disk, &flight->disk_task);
    return flight;
}

void jit_get(struct jit *jit, const struct kernel_key *key, struct jit_waiter *waiter)
{
    AUTO_KERNEL struct kernel *kernel = kernel_table_find(&jit->memory, key);
    if (kernel) {
        jit->n_cache_hits++;
        waiter->done(waiter, kernel, NULL);
        return;
    }
    struct flight *flight = find_or_start_flight(jit, key);
    if (!flight) {
        struct error err;
        (void)fail_memory(&err);
        waiter->done(waiter, NULL, &err);
        return;
    }
    STAILQ_INSERT_TAIL(&flight->waiters, waiter, link);
    flight->n_waiters++;
}

bool jit_init(struct jit *jit, uv_loop_t *loop, const struct config *config, const char *cache_path,
              struct error *err)
{
    char toolchain[128];
    snprintf(toolchain, sizeof toolchain, "%s, cpuid %x", generator_id, host_signature());
    LIST_INIT(&jit->flights);
    workers_init(&jit->workers, loop, config);
    struct cache *cache = cache_open(cache_path, toolchain, err);
    if (cache && disk_init(&jit->disk, loop, "opkiln-cache", cache, err))
        return true;
    cache_close(cache);
    return false;
}

void jit_close(struct jit *jit)
{
    disk_close(&jit->disk);
    cache_close(jit->disk.store);
    kernel_table_clear(&jit->memory);
}
