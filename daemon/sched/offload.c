#include "daemon/sched/offload.h"

#include "base/cleanup.h"
#include "base/system.h"

#include <limits.h>

/* A few milliseconds, and for the slowest kernels some tens. */
enum { MAX_POOLED_ELEMS = 4 << 20 };

/* An admin may fill the pool, and anyone else half of it. */
enum { POOL_THREADS = 4, MAX_LONG_JOBS = 4 };

static void start(struct work *work);

static void finish(struct work *work)
{
    struct work_line *line = work->line;
    struct work *next = STAILQ_FIRST(&line->waiting);
    line->n_free += !next;
    if (next) {
        STAILQ_REMOVE_HEAD(&line->waiting, link);
        start(next);
    }
    work->done(work);
}

static void run_pooled(uv_work_t *pooled)
{
    struct work *work = CONTAINER_OF(pooled, struct work, pooled);
    work->run(work);
}

static void on_pooled(uv_work_t *pooled, int status)
{
    (void)status;
    finish(CONTAINER_OF(pooled, struct work, pooled));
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
    finish(finished->data);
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

static void start(struct work *work)
{
    if (!work->line->is_long || uv_async_init(work->loop, &work->finished, on_finished) < 0) {
        uv_queue_work(work->loop, &work->pooled, run_pooled, on_pooled);
        return;
    }
    struct error out_of_threads;
    work->finished.data = work;
    if (!thread_start(&work->thread, "opkiln-run", run_alone, work, &out_of_threads))
        uv_close((uv_handle_t *)&work->finished, submit_pooled);
}

void work_submit(uv_loop_t *loop, struct work_share *share, struct work *work, int64_t n_elems)
{
    struct work_line *line = n_elems > MAX_POOLED_ELEMS ? &share->long_jobs : &share->short_jobs;
    work->loop = loop;
    work->line = line;
    if (line->n_free == 0) {
        STAILQ_INSERT_TAIL(&line->waiting, work, link);
        return;
    }
    line->n_free--;
    start(work);
}

void work_share_init(struct work_share *share, bool is_admin)
{
    share->short_jobs = (struct work_line){ false, is_admin ? POOL_THREADS : POOL_THREADS / 2 };
    share->long_jobs = (struct work_line){ true, is_admin ? INT_MAX : MAX_LONG_JOBS };
    STAILQ_INIT(&share->short_jobs.waiting);
    STAILQ_INIT(&share->long_jobs.waiting);
}

static void do_nothing(uv_work_t *request)
{
    (void)request;
}

void work_start_pool(uv_loop_t *loop)
{
    static uv_work_t request;
    sigset_t all, previous; /* its threads inherit the mask, and should take no signals */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    uv_queue_work(loop, &request, do_nothing, NULL);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}
