#include "daemon/registry_call.h"

struct job {
    struct registry_call pending;
    struct call *call;
    enum lane lane;
    registry_work_fn *work;
    struct disk_task task;
    bool ok;
    struct error err;
};

static void run(struct disk_task *task, void *registry)
{
    struct job *job = CONTAINER_OF(task, struct job, task);
    struct registry_call *pending = &job->pending;
    bool is_reading = job->lane != LANE_CHANGE;
    text_set_size(&pending->reply, 0);
    job->ok = (!job->call->connection->is_closed ||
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

static void on_done(struct disk_task *task)
{
    struct job *job = CONTAINER_OF(task, struct job, task);
    struct registry_call *pending = &job->pending;
    struct call *call = job->call;
    struct catalog *catalog = &call->connection->server->catalog;
    if (pending->has_changed && !catalog_changed(catalog, &job->err)) {
        error_prefix(&job->err, "the change is stored, but running programs may not see it: ");
        job->ok = false;
    }

    bool has_reply = job->ok || (pending->has_details && call->wants_more);
    if (has_reply)
        text_add_bytes(call_reply(call), text_string(&pending->reply), pending->reply.size);
    if (has_reply && (pending->listing || !job->ok))
        call_continue(call);
    if (pending->listing) {
        disk_submit(&catalog->lanes[job->lane], task);
        connection_advance(call->connection);
        return;
    }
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
    struct catalog *catalog = &call->connection->server->catalog;
    struct job *job = malloc(sizeof *job);
    if (!job)
        return fail_memory(err);
    *job = (struct job){ { call, catalog }, call, lane, work, { run, on_done } };
    disk_submit(&catalog->lanes[lane], &job->task);
    return true;
}
