#include "daemon/sched/disk.h"

#include "base/cleanup.h"
#include "base/system.h"

static struct disk_task *pop(struct fair_queue *tasks)
{
    struct fair_item *item = fair_queue_take(tasks);
    return item ? CONTAINER_OF(item, struct disk_task, item) : NULL;
}

static void *serve(void *argument)
{
    struct disk *disk = argument;
    pthread_mutex_lock(&disk->lock);
    while (!disk->is_closing) {
        struct disk_task *task = pop(&disk->waiting);
        if (!task) {
            pthread_cond_wait(&disk->posted, &disk->lock);
            continue;
        }
        pthread_mutex_unlock(&disk->lock);
        task->run(task, disk->store);
        pthread_mutex_lock(&disk->lock);
        fair_queue_add(&disk->finished, &task->item, task->item.uid);
        pthread_mutex_unlock(&disk->lock);
        uv_async_send(&disk->wakeup);
        pthread_mutex_lock(&disk->lock);
    }
    pthread_mutex_unlock(&disk->lock);
    return NULL;
}

static void on_wakeup(uv_async_t *wakeup)
{
    struct disk *disk = wakeup->data;
    for (;;) {
        pthread_mutex_lock(&disk->lock);
        struct disk_task *task = pop(&disk->finished);
        pthread_mutex_unlock(&disk->lock);
        if (!task)
            break;
        if (--disk->n_unfinished == 0)
            uv_unref((uv_handle_t *)wakeup);
        task->done(task);
    }
}

bool disk_init(struct disk *disk, uv_loop_t *loop, const char *name, void *store, struct error *err)
{
    *disk = (struct disk){ .lock = PTHREAD_MUTEX_INITIALIZER, .posted = PTHREAD_COND_INITIALIZER };
    fair_queue_init(&disk->waiting);
    fair_queue_init(&disk->finished);
    if (!thread_start(&disk->thread, name, serve, disk, err))
        return false;
    disk->store = store;
    uv_async_init(loop, &disk->wakeup, on_wakeup);
    uv_unref((uv_handle_t *)&disk->wakeup);
    disk->wakeup.data = disk;
    return true;
}

void disk_close(struct disk *disk)
{
    pthread_mutex_lock(&disk->lock);
    disk->is_closing = true;
    pthread_cond_signal(&disk->posted);
    pthread_mutex_unlock(&disk->lock);
    pthread_join(disk->thread, NULL);
    uv_close((uv_handle_t *)&disk->wakeup, NULL);
}

void disk_submit(struct disk *disk, struct disk_task *task, uid_t uid)
{
    if (disk->n_unfinished++ == 0)
        uv_ref((uv_handle_t *)&disk->wakeup);
    pthread_mutex_lock(&disk->lock);
    fair_queue_add(&disk->waiting, &task->item, uid);
    pthread_mutex_unlock(&disk->lock);
    pthread_cond_signal(&disk->posted);
}
