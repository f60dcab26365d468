#include "daemon/kernels/uses.h"

#include "base/system.h"
#include "registry/cache.h"

enum { BATCH_KERNELS = 512, BATCH_MS = 60000 };

/* A kernel's `use_slot` is its index in these arrays. The index may be left from an earlier batch,
 * so it counts only if `kernels` has that kernel there. */
struct use_batch {
    struct disk_task task;
    int n_kernels;
    struct kernel *kernels[BATCH_KERNELS];
    struct cache_use uses[BATCH_KERNELS];
};

static void write_batch(struct disk_task *task, void *cache)
{
    const struct use_batch *batch = CONTAINER_OF(task, struct use_batch, task);
    cache_note_uses(cache, batch->uses, batch->n_kernels);
}

static void free_batch(struct disk_task *task)
{
    struct use_batch *batch = CONTAINER_OF(task, struct use_batch, task);
    for (int i = 0; i < batch->n_kernels; i++)
        kernel_unref(batch->kernels[i]);
    free(batch);
}

void uses_flush(struct uses *uses, uid_t uid)
{
    uv_timer_stop(&uses->timer);
    if (uses->batch)
        disk_submit(uses->disk, &take(uses->batch)->task, uid);
}

static void on_timer(uv_timer_t *timer)
{
    uses_flush(timer->data, geteuid());
}

void uses_add(struct uses *uses, struct kernel *kernel)
{
    if (!uses->batch) {
        uses->batch = malloc(sizeof *uses->batch);
        if (!uses->batch) /* a lost use only affects the order of eviction */
            return;
        uses->batch->task = (struct disk_task){ write_batch, free_batch };
        uses->batch->n_kernels = 0;
        uv_timer_start(&uses->timer, on_timer, BATCH_MS, 0);
    }
    struct use_batch *batch = uses->batch;
    if (kernel->use_slot >= batch->n_kernels || batch->kernels[kernel->use_slot] != kernel) {
        kernel->use_slot = batch->n_kernels++;
        batch->kernels[kernel->use_slot] = kernel_ref(kernel);
    }
    batch->uses[kernel->use_slot] = (struct cache_use){ &kernel->key, time_of_day_us() };
    if (batch->n_kernels == BATCH_KERNELS)
        uses_flush(uses, geteuid());
}

void uses_init(struct uses *uses, uv_loop_t *loop, struct disk *disk)
{
    *uses = (struct uses){ .disk = disk };
    uv_timer_init(loop, &uses->timer);
    uv_unref((uv_handle_t *)&uses->timer);
    uses->timer.data = uses;
}

void uses_fini(struct uses *uses)
{
    uv_timer_stop(&uses->timer);
    if (!uses->batch)
        return;
    write_batch(&uses->batch->task, uses->disk->store);
    free_batch(&take(uses->batch)->task);
}
