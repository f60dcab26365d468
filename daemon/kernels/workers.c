#include "daemon/kernels/workers.h"

#include "base/system.h"
#include "daemon/process/log.h"

#include <inttypes.h>
#include <stdio.h>

enum { READ_BYTES = 64 << 10, EXIT_GRACE_MS = 2000 };

struct worker {
    struct workers *workers;
    LIST_ENTRY(worker) link;
    bool is_live; /* in the list, and so able to take jobs */
    uv_process_t process;
    uv_pipe_t pipe;
    uv_timer_t timer; /* a job's time limit; else the idle time; once retired, the time to exit */
    int n_handles;
    struct compile_task *task;
    int64_t started_ns;
    struct text received;
};

static void dispatch(struct workers *workers);

static void on_handle_closed(uv_handle_t *handle)
{
    struct worker *worker = handle->data;
    if (--worker->n_handles == 0) {
        text_fini(&worker->received);
        free(worker);
    }
}

static void close_handle(void *handle)
{
    if (!uv_is_closing(handle))
        uv_close(handle, on_handle_closed);
}

static void kill_worker(uv_timer_t *timer)
{
    struct worker *worker = timer->data;
    uv_process_kill(&worker->process, SIGKILL);
}

/* Closing its socket asks a worker to exit. */
static void retire(struct worker *worker)
{
    if (!worker->is_live)
        return;
    worker->is_live = false;
    LIST_REMOVE(worker, link);
    close_handle(&worker->pipe);
    uv_timer_start(&worker->timer, kill_worker, EXIT_GRACE_MS, 0);
}

static void on_idle(uv_timer_t *timer)
{
    retire(timer->data);
}

static void fail_task(struct worker *worker, const struct error *err)
{
    struct compile_task *task = take(worker->task);
    if (task) {
        log_line(LEVEL_WARNING, "%s", err->message);
        task->done(task, NULL, err);
    }
}

static void on_exited(uv_process_t *process, int64_t status, int signal)
{
    struct worker *worker = process->data;
    struct error err;
    error_set(&err, ERR_COMPILE, "the compile worker (pid %d) ", process->pid);
    if (signal)
        error_append(&err, "was ended by signal %d (%s)", signal, strsignal(signal));
    else
        error_append(&err, "exited with status %" PRId64 "%s", status,
                     status == 127 ? "; is LLVM 19's library (Debian: libllvm19) installed?" : "");
    retire(worker);
    close_handle(&worker->timer);
    close_handle(&worker->process);
    fail_task(worker, &err);
    dispatch(worker->workers);
}

static void on_overdue(uv_timer_t *timer)
{
    struct worker *worker = timer->data;
    struct error err;
    error_set(&err, ERR_COMPILE, "the compile worker (pid %d) timed out after %" PRIu64 " ms",
              worker->process.pid, worker->workers->config->compile_timeout_ms);
    retire(worker);
    kill_worker(timer);
    fail_task(worker, &err);
    dispatch(worker->workers);
}

static void deliver(struct worker *worker, const struct compile_result *header)
{
    /* The callback may hand this worker its next job. */
    AUTO_TEXT struct text received = worker->received;
    worker->received = (struct text){ 0 };
    const char *first = received.data + sizeof *header;
    uv_timer_start(&worker->timer, on_idle, worker->workers->config->worker_idle_ms, 0);

    if (header->status == STATUS_OK) {
        struct compiled result = { { first, first + header->part_sizes[0] },
                                   { header->part_sizes[0], header->part_sizes[1] },
                                   (now_ns() - worker->started_ns) / 1000 };
        struct compile_task *task = take(worker->task);
        task->done(task, &result, NULL);
    } else {
        struct error err;
        error_set(&err, header->status < N_STATUSES ? header->status : ERR_COMPILE, "%s", first);
        fail_task(worker, &err);
    }
    dispatch(worker->workers);
}

static void on_alloc(uv_handle_t *pipe, size_t suggested, uv_buf_t *buffer)
{
    (void)suggested;
    struct worker *worker = pipe->data;
    *buffer = uv_buf_init(text_reserve(&worker->received, READ_BYTES), READ_BYTES);
}

static void on_read(uv_stream_t *pipe, ssize_t n, const uv_buf_t *buffer)
{
    (void)buffer;
    struct worker *worker = pipe->data;
    struct text *received = &worker->received;
    if (n == UV_ENOBUFS) {
        struct error err;
        (void)fail_memory(&err);
        retire(worker);
        fail_task(worker, &err);
        return;
    }
    if (n < 0 || (n > 0 && !worker->task) || received->size > MAX_RESULT_BYTES) {
        retire(worker); /* on_exited() will say why the job failed */
        return;
    }
    text_set_size(received, received->size + (size_t)n);

    struct compile_result header;
    if (received->size < sizeof header)
        return;
    memcpy(&header, received->data, sizeof header);
    if (received->size >= sizeof header + header.part_sizes[0] + header.part_sizes[1])
        deliver(worker, &header);
}

static struct worker *spawn(struct workers *workers, struct error *err)
{
    struct worker *worker = calloc(1, sizeof *worker);
    if (!worker) {
        (void)fail_memory(err);
        return NULL;
    }
    uv_pipe_init(workers->loop, &worker->pipe, false);
    uv_timer_init(workers->loop, &worker->timer);
    worker->workers = workers;
    worker->pipe.data = worker->timer.data = worker->process.data = worker;
    worker->n_handles = 3;

    char *args[] = { (char *)workers->config->worker_path, "--serve", NULL };
    uv_stdio_container_t stdio[] = {
        { UV_CREATE_PIPE | UV_READABLE_PIPE | UV_WRITABLE_PIPE,
          .data.stream = (void *)&worker->pipe },
        { .flags = UV_IGNORE },
        { UV_INHERIT_FD, .data.fd = STDERR_FILENO },
    };
    uv_process_options_t options = {
        .exit_cb = on_exited, .file = args[0], .args = args, .stdio_count = 3, .stdio = stdio
    };
    int result = uv_spawn(workers->loop, &worker->process, &options);
    if (result < 0) {
        /* The client may be of an installation that is still there, and can compile with that. */
        bool is_removed = result == UV_ENOENT && workers->config->is_on_demand;
        error_set(err, is_removed ? ERR_VERSION : ERR_COMPILE,
                  "cannot start the compile worker %s: %s", args[0], uv_strerror(result));
        close_handle(&worker->pipe);
        close_handle(&worker->timer);
        close_handle(&worker->process);
        return NULL;
    }
    uv_read_start((uv_stream_t *)&worker->pipe, on_alloc, on_read);
    worker->is_live = true;
    LIST_INSERT_HEAD(&workers->live, worker, link);
    return worker;
}

/* A job is far smaller than a socket's buffer, so this fails only if the worker is gone. */
static bool send_job(struct worker *worker, struct compile_task *task)
{
    struct compile_job job;
    memset(&job, 0, sizeof job);
    snprintf(job.generator_id, sizeof job.generator_id, "%s", generator_id);
    job.wants_listing = task->wants_listing;
    job.key_size = (uint32_t)key_size(task->key);
    memcpy(&job.key, task->key, job.key_size);
    uv_buf_t bytes = uv_buf_init((char *)&job, sizeof job);
    if (uv_try_write((uv_stream_t *)&worker->pipe, &bytes, 1) != sizeof job) {
        retire(worker);
        return false;
    }
    worker->started_ns = now_ns();
    uv_timer_start(&worker->timer, on_overdue, worker->workers->config->compile_timeout_ms, 0);
    return true;
}

static struct worker *find_idle(const struct workers *workers, int *n_busy)
{
    struct worker *worker;
    *n_busy = 0;
    LIST_FOREACH(worker, &workers->live, link)
    {
        if (!worker->task)
            break;
        ++*n_busy;
    }
    return worker;
}

static void dispatch(struct workers *workers)
{
    /* There are at least two workers, so that one that hangs does not hold up the rest. */
    int64_t max_workers = min_i64(max_i64(usable_cpus(), 2), MAX_WORKERS);
    int n_busy;
    for (struct fair_item *item; (item = fair_queue_first(&workers->waiting));) {
        struct compile_task *task = CONTAINER_OF(item, struct compile_task, item);
        struct worker *worker = find_idle(workers, &n_busy);
        if (!worker && n_busy >= max_workers)
            return;
        if (worker && !send_job(worker, task))
            continue; /* it died while idle, which is no fault of this job */

        fair_queue_take(&workers->waiting);
        if (!worker) {
            struct error err;
            worker = spawn(workers, &err);
            if (!worker) {
                task->done(task, NULL, &err);
                continue;
            }
            send_job(worker, task); /* if it is dead already, on_exited() fails the job */
        }
        worker->task = task;
    }
    for (struct worker *idle; workers->is_draining && (idle = find_idle(workers, &n_busy));)
        retire(idle);
}

void workers_init(struct workers *workers, uv_loop_t *loop, const struct config *config)
{
    *workers = (struct workers){ .loop = loop, .config = config };
    LIST_INIT(&workers->live);
    fair_queue_init(&workers->waiting);
}

void workers_submit(struct workers *workers, struct compile_task *task, uid_t uid)
{
    fair_queue_add(&workers->waiting, &task->item, uid);
    dispatch(workers);
}

void workers_drain(struct workers *workers)
{
    workers->is_draining = true;
    dispatch(workers);
}

int workers_pids(const struct workers *workers, int64_t pids[static MAX_WORKERS])
{
    int n = 0;
    struct worker *worker;
    LIST_FOREACH(worker, &workers->live, link)
    if (n < MAX_WORKERS)
        pids[n++] = worker->process.pid;
    return n;
}
