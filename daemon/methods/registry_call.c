#include "daemon/methods/registry_call.h"

#include "daemon/process/log.h"

struct job {
    struct registry_call pending;
    struct call *call;
    enum lane lane;
    registry_work_fn *work;
    struct disk_task task;
    struct pager pager;
    bool ok; /* so far */
    struct error err;
};

static void run(struct disk_task *task, void *registry)
{
    struct job *job = CONTAINER_OF(task, struct job, task);
    struct registry_call *pending = &job->pending;
    bool is_reading = job->lane != LANE_CHANGE;
    text_set_size(&pending->reply, 0);
    registry_set_user(registry, pending->user->registry_user);
    job->ok = job->ok &&
              (!job->call->connection->is_closed ||
               fail(&job->err, ERR_UNAVAILABLE, "the client has gone")) &&
              (!is_reading || registry_begin_reading(registry, &job->err)) &&
              job->work(pending, registry, &job->err);
    if (is_reading)
        registry_end_reading(registry);
    if (pending->reply.failed) {
        job->ok = fail_memory(&job->err);
        pending->has_details = false;
    }
    if (!job->ok)
        listing_free(take(pending->listing));
}

static void submit(struct job *job)
{
    struct connection *connection = job->call->connection;
    disk_submit(&connection->server->catalog.lanes[job->lane], &job->task, connection->user->uid);
}

/* Even an error goes by way of the thread, which closes the listing. */
static void resume(struct pager *pager, const struct error *err)
{
    struct job *job = CONTAINER_OF(pager, struct job, pager);
    job->ok = !err;
    if (err)
        job->err = *err;
    submit(job);
}

static void on_done(struct disk_task *task)
{
    struct job *job = CONTAINER_OF(task, struct job, task);
    struct registry_call *pending = &job->pending;
    struct call *call = job->call;
    struct server *server = call->connection->server;
    if (pending->has_changed && !catalog_changed(&server->catalog, &job->err)) {
        error_prefix(&job->err, "the change is stored, but running programs may not see it: ");
        job->ok = false;
    }
    if (pending->has_changed)
        server_end_stalled_listings(server);
    if (!job->ok && job->err.code == ERR_SYSTEM)
        log_line(LEVEL_WARNING, "%s", job->err.message);

    bool has_reply = job->ok || (pending->has_details && call->wants_more);
    if (has_reply)
        text_add_bytes(call_reply(call), text_string(&pending->reply), pending->reply.size);
    if (pending->listing) {
        text_fini(&pending->reply); /* the wait may be long */
        call_continue(call, &job->pager);
        return;
    }
    if (has_reply && !job->ok)
        call_continue(call, NULL);
    if (job->ok)
        call_finish(call);
    else
        call_fail(call, &job->err);
    text_fini(&pending->reply);
    free(job);
}

bool registry_call_start(struct call *call, enum lane lane, registry_work_fn *work,
                         struct error *err)
{
    struct connection *connection = call->connection;
    struct job *job = malloc(sizeof *job);
    if (!job)
        return fail_memory(err);
    *job = (struct job){ .pending = { call, &connection->server->catalog, connection->user },
                         .call = call,
                         .lane = lane,
                         .work = work,
                         .task = { run, on_done },
                         .pager = { resume },
                         .ok = true };
    submit(job);
    return true;
}
