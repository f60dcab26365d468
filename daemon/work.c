#include "daemon/work.h"

#include "base/cleanup.h"
#include "base/system.h"

/* A few milliseconds, and for the slowest kernels some tens. */
enum { MAX_POOLED_ELEMS = 4 << 20 };

static void run_pooled(uv_work_t *pooled)
{
    struct work *work = CONTAINER_OF(pooled, struct work, pooled);
    work->run(work);
}

static void on_pooled(uv_work_t *pooled, int status)
{
    (void)status;
    struct work *work = CONTAINER_OF(pooled, struct work, pooled);
    work->done(work);
}

static void *run_alone(void *argument)
{
    struct work *work = argument;
    work->run(work);
    uv_async_send(&work->finished);
    return NULL;
}

static void on_closed(uv_handle_t *finished)
{
    struct work *work = finished->data;
    work->done(work);
}

static void on_finished(uv_async_t *finished)
{
    struct work *work = finished->data;
    pthread_join(work->thread, NULL);
    uv_close((uv_handle_t *)finished, on_closed);
}

static void submit_pooled(uv_handle_t *finished)
{
    struct work *work = finished->data;
    uv_queue_work(finished->loop, &work->pooled, run_pooled, on_pooled);
}

void work_submit(uv_loop_t *loop, struct work *work, int64_t n_elems)
{
    if (n_elems <= MAX_POOLED_ELEMS || uv_async_init(loop, &work->finished, on_finished) < 0) {
        uv_queue_work(loop, &work->pooled, run_pooled, on_pooled);
        return;
    }
    struct error out_of_threads;
    work->finished.data = work;
    if (!thread_start(&work->thread, "opkiln-run", run_alone, work, &out_of_threads))
        uv_close((uv_handle_t *)&work->finished, submit_pooled);
}
