#include "daemon/sched/offload.h"

#include "base/cleanup.h"
#include "base/system.h"

#include <limits.h>

/* A kernel takes a few milliseconds over this many elements, and the slowest take some tens. */
enum { MAX_POOLED_ELEMS = 4 << 20 };

/* An admin may fill the pool, and anyone else half of it. */
enum { POOL_THREADS = 4, MAX_LONG_OFFLOADS = 4 };

static void start(struct offload *offload);

static void finish(struct offload *offload)
{
    struct offload_line *line = offload->line;
    struct offload *next = STAILQ_FIRST(&line->waiting);
    line->n_free += !next;
    if (next) {
        STAILQ_REMOVE_HEAD(&line->waiting, link);
        start(next);
    }
    offload->done(offload);
}

static void run_pooled(uv_work_t *pooled)
{
    struct offload *offload = CONTAINER_OF(pooled, struct offload, pooled);
    offload->run(offload);
}

static void on_pooled(uv_work_t *pooled, int status)
{
    (void)status;
    finish(CONTAINER_OF(pooled, struct offload, pooled));
}

static void *run_alone(void *argument)
{
    struct offload *offload = argument;
    offload->run(offload);
    uv_async_send(&offload->finished);
    return NULL;
}

static void on_closed(uv_handle_t *finished)
{
    finish(finished->data);
}

static void on_finished(uv_async_t *finished)
{
    struct offload *offload = finished->data;
    pthread_join(offload->thread, NULL);
    uv_close((uv_handle_t *)finished, on_closed);
}

static void submit_pooled(uv_handle_t *finished)
{
    struct offload *offload = finished->data;
    uv_queue_work(finished->loop, &offload->pooled, run_pooled, on_pooled);
}

static void start(struct offload *offload)
{
    if (!offload->line->is_long ||
        uv_async_init(offload->loop, &offload->finished, on_finished) < 0) {
        uv_queue_work(offload->loop, &offload->pooled, run_pooled, on_pooled);
        return;
    }
    struct error out_of_threads;
    offload->finished.data = offload;
    if (!thread_start(&offload->thread, "opkiln-run", run_alone, offload, &out_of_threads))
        uv_close((uv_handle_t *)&offload->finished, submit_pooled);
}

void offload_submit(uv_loop_t *loop, struct offload_share *share, struct offload *offload,
                    int64_t n_elems)
{
    struct offload_line *line = n_elems > MAX_POOLED_ELEMS ? &share->long_line : &share->short_line;
    offload->loop = loop;
    offload->line = line;
    if (line->n_free == 0) {
        STAILQ_INSERT_TAIL(&line->waiting, offload, link);
        return;
    }
    line->n_free--;
    start(offload);
}

void offload_share_init(struct offload_share *share, bool is_admin)
{
    share->short_line = (struct offload_line){ false, is_admin ? POOL_THREADS : POOL_THREADS / 2 };
    share->long_line = (struct offload_line){ true, is_admin ? INT_MAX : MAX_LONG_OFFLOADS };
    STAILQ_INIT(&share->short_line.waiting);
    STAILQ_INIT(&share->long_line.waiting);
}

static void do_nothing(uv_work_t *request)
{
    (void)request;
}

void offload_start_pool(uv_loop_t *loop)
{
    static uv_work_t request;
    sigset_t all, previous; /* its threads inherit the mask, and should take no signals */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    uv_queue_work(loop, &request, do_nothing, NULL);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}
