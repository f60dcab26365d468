#include "daemon/kernels/jit.h"

#include "base/system.h"
#include "daemon/process/log.h"
#include "runtime/launch.h"

/* A flight is the search for one key that is not in memory, with all who wait for it. It looks in
 * the cache on disk, and on a miss compiles the kernel and stores it. It lands when its waiters get
 * their answer. */
struct flight {
    struct jit *jit;
    struct kernel_key key;
    uid_t uid; /* the first asker, whose place in the queues it uses */
    LIST_ENTRY(flight) link;
    STAILQ_HEAD(, jit_waiter) waiters;
    int n_waiters;
    bool is_from_disk;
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
    (void)fail_memory(&err);
    AUTO_CLOSE int fd =
        flight->image.failed
            ? -1
            : memfd_new_constant("opkiln-kernel", flight->image.data, flight->image.size, &err);
    AUTO_KERNEL struct kernel *kernel = fd < 0 ? NULL : kernel_load(&flight->key, fd, &err);
    if (kernel)
        kernel_table_add(&flight->jit->memory, kernel);
    if (kernel && flight->is_from_disk)
        uses_add(&flight->jit->uses, kernel);
    land(flight, kernel, kernel ? NULL : &err);
}

static void store(struct disk_task *task, void *cache)
{
    struct flight *flight = CONTAINER_OF(task, struct flight, disk_task);
    struct error err;
    if (flight->image.failed ||
        cache_put(cache, &flight->key, flight->image.data, flight->image.size, flight->compile_us,
                  time_of_day_us(), &err))
        return;
    flight->jit->n_write_failures++;
    log_line(LEVEL_WARNING, "a kernel will not outlast this daemon: %s", err.message);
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
    jit->n_cache_misses += flight->n_waiters;
    if (!result) {
        jit->n_failed_compiles++;
        land(flight, NULL, err);
        free_flight(flight);
        return;
    }
    histogram_add(&jit->compile_times, result->elapsed_us * 1000);
    jit->n_shared_compiles += flight->n_waiters - 1;
    flight->compile_us = result->elapsed_us;
    text_add_bytes(&flight->image, result->parts[0], result->part_sizes[0]);
    /* The store is queued before any waiter is answered, so that their next call finds the kernel
     * in the cache. */
    flight->disk_task = (struct disk_task){ .run = store, .done = on_stored };
    uses_flush(&jit->uses, flight->uid);
    disk_submit(&jit->disk, &flight->disk_task, flight->uid);
    land_image(flight);
}

static void on_dynamic(struct jit_waiter *waiter, struct kernel *kernel, const struct error *err)
{
    struct flight *flight = CONTAINER_OF(waiter, struct flight, for_dynamic);
    STAILQ_FIRST(&flight->waiters)->has_compiled = waiter->has_compiled;
    if (kernel) { /* kept under the variant's key too, which saves a disk lookup next time */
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
        log_line(LEVEL_WARNING, "treating a cache error as a miss: %s", err.message);
}

/* The compile is charged to the first waiter whose quota allows it. Those before are refused. */
static void compile(struct flight *flight)
{
    struct error err;
    for (struct jit_waiter *waiter; (waiter = STAILQ_FIRST(&flight->waiters));) {
        if (user_charge(waiter->user, QUOTA_COMPILES, 1, &err)) {
            waiter->has_compiled = flight->is_compiling = true;
            flight->compile_task =
                (struct compile_task){ .key = &flight->key, .done = on_compiled };
            workers_submit(&flight->jit->workers, &flight->compile_task, waiter->user->uid);
            return;
        }
        STAILQ_REMOVE_HEAD(&flight->waiters, link);
        flight->n_waiters--;
        waiter->done(waiter, NULL, &err);
    }
    LIST_REMOVE(flight, link);
    free_flight(flight);
}

static void on_looked_up(struct disk_task *task)
{
    struct flight *flight = CONTAINER_OF(task, struct flight, disk_task);
    struct jit *jit = flight->jit;
    if (flight->image.size || flight->image.failed) {
        jit->n_cache_hits += flight->n_waiters;
        flight->is_from_disk = true;
        land_image(flight);
        free_flight(flight);
    } else if (is_past_the_cap(flight)) {
        struct kernel_key dynamic = flight->key;
        dynamic.n_cols = 0;
        flight->for_dynamic =
            (struct jit_waiter){ on_dynamic, STAILQ_FIRST(&flight->waiters)->user };
        jit_get(jit, &dynamic, &flight->for_dynamic);
    } else {
        compile(flight);
    }
}

static struct flight *find_or_start_flight(struct jit *jit, const struct kernel_key *key, uid_t uid)
{
    struct flight *flight;
    LIST_FOREACH(flight, &jit->flights, link)
    if (key_equal(&flight->key, key))
        return flight;

    flight = calloc(1, sizeof *flight);
    if (!flight)
        return NULL;
    flight->jit = jit;
    flight->uid = uid;
    memcpy(&flight->key, key, key_size(key));
    STAILQ_INIT(&flight->waiters);
    LIST_INSERT_HEAD(&jit->flights, flight, link);
    flight->disk_task = (struct disk_task){ .run = look_up, .done = on_looked_up };
    disk_submit(&jit->disk, &flight->disk_task, uid);
    return flight;
}

void jit_get(struct jit *jit, const struct kernel_key *key, struct jit_waiter *waiter)
{
    AUTO_KERNEL struct kernel *kernel = kernel_table_find(&jit->memory, key);
    if (kernel) {
        jit->n_cache_hits++;
        uses_add(&jit->uses, kernel);
        waiter->done(waiter, kernel, NULL);
        return;
    }
    struct flight *flight = find_or_start_flight(jit, key, waiter->user->uid);
    if (!flight) {
        struct error err;
        (void)fail_memory(&err);
        waiter->done(waiter, NULL, &err);
        return;
    }
    STAILQ_INSERT_TAIL(&flight->waiters, waiter, link);
    flight->n_waiters++;
}

bool jit_keep_on_disk(struct cache *cache, const struct kernel *kernel, struct error *err)
{
    const struct kernel_key *key = &kernel->key;
    AUTO_TEXT struct text image = { 0 };
    int64_t n_variants = 0;
    struct error is_a_miss;
    if (key->n_cols)
        cache_count_variants(cache, key, &n_variants, &is_a_miss);
    cache_get(cache, key, &image, &is_a_miss);
    return image.size || n_variants >= MAX_VARIANTS ||
           cache_put(cache, key, kernel->image, kernel->image->size, 0, time_of_day_us(), err);
}

bool jit_init(struct jit *jit, uv_loop_t *loop, const struct home *home, struct error *err)
{
    struct path path = home_path(home, "cache.db");
    struct cache_settings settings = {
        .path = home->state == STATE_ABSENT ? NULL : path.chars,
        .generator = generator_id,
        .host_signature = host_signature(),
        .max_bytes = home->config->max_cache_bytes,
        .is_read_only = home->state == STATE_READ_ONLY,
    };
    LIST_INIT(&jit->flights);
    workers_init(&jit->workers, loop, home->config);
    uses_init(&jit->uses, loop, &jit->disk);
    struct cache *cache = cache_open(&settings, &jit->cache_counts, err);
    if (cache && disk_init(&jit->disk, loop, "opkiln-cache", cache, err))
        return true;
    cache_close(cache);
    return false;
}

void jit_close(struct jit *jit)
{
    disk_close(&jit->disk);
    uses_fini(&jit->uses);
    cache_close(jit->disk.store);
    kernel_table_clear(&jit->memory);
}
