#include "daemon/methods/registry_call.h"

#include "daemon/process/log.h"

struct lane_call {
    struct registry_call pending;
    struct call *call;
    enum lane lane;
    bool needs_connection;
    registry_call_fn *answer;
    struct disk_task task;
    struct pager pager;
    bool is_charged; /* for a listing that waits between pages */
    bool ok;         /* so far */
    struct error err;
};

static bool answer_on_connection(struct lane_call *queued, struct records *records)
{
    struct registry_call *pending = &queued->pending;
    bool is_reading = queued->lane != LANE_CHANGE;
    struct registry *registry = records_enter(records, queued->lane, &queued->err);
    if (!registry)
        return false;
    registry_set_user(registry, pending->user->registry_user);
    bool ok = (!is_reading || registry_begin_reading(registry, &queued->err)) &&
              queued->answer(pending, registry, &queued->err);
    if (is_reading)
        registry_end_reading(registry);
    records_leave(records);
    return ok;
}

static void run(struct disk_task *task, void *records)
{
    struct lane_call *queued = CONTAINER_OF(task, struct lane_call, task);
    struct registry_call *pending = &queued->pending;
    text_set_size(&pending->reply, 0);
    queued->ok = queued->ok &&
                 (!call_is_abandoned(queued->call) ||
                  fail(&queued->err, ERR_UNAVAILABLE, "the client has gone")) &&
                 (queued->needs_connection ? answer_on_connection(queued, records)
                                           : queued->answer(pending, NULL, &queued->err));
    if (pending->reply.failed) {
        queued->ok = fail_memory(&queued->err);
        pending->has_details = false;
    }
    if (!queued->ok)
        listing_free(take(pending->listing));
}

static void submit(struct lane_call *queued)
{
    struct connection *connection = queued->call->connection;
    disk_submit(&service_of(queued->call)->records.lanes[queued->lane], &queued->task,
                connection->user->uid);
}

/* Even an error goes through the lane's thread, because that thread closes the listing. */
static void resume(struct pager *pager, const struct error *err)
{
    struct lane_call *queued = CONTAINER_OF(pager, struct lane_call, pager);
    queued->ok = !err;
    if (err)
        queued->err = *err;
    submit(queued);
}

static void on_done(struct disk_task *task)
{
    struct lane_call *queued = CONTAINER_OF(task, struct lane_call, task);
    struct registry_call *pending = &queued->pending;
    struct call *call = queued->call;
    struct service *service = service_of(call);
    if (pending->listing && !queued->is_charged) {
        struct error refusal;
        queued->is_charged =
            user_charge(call->connection->user, QUOTA_TEMPORARY_BYTES, LISTING_BYTES, &refusal);
        if (!queued->is_charged) {
            resume(&queued->pager, &refusal);
            return;
        }
    }
    if (pending->has_changed && !records_changed(&service->records, &queued->err)) {
        error_prefix(&queued->err, "the change is stored, but running programs may not see it: ");
        queued->ok = false;
    }
    if (pending->has_changed)
        connections_end_stalled_listings(&service->connections);
    if (!queued->ok && queued->err.code == ERR_SYSTEM)
        log_line(LEVEL_WARNING, "%s", queued->err.message);

    bool has_reply = queued->ok || (pending->has_details && call->wants_more);
    if (has_reply)
        text_add_bytes(call_reply(call), text_string(&pending->reply), pending->reply.size);
    if (pending->listing) {
        text_fini(&pending->reply); /* the client may be slow to read this page */
        call_continue(call, &queued->pager);
        return;
    }
    if (queued->is_charged)
        user_refund(call->connection->user, QUOTA_TEMPORARY_BYTES, LISTING_BYTES);
    if (has_reply && !queued->ok)
        call_continue(call, NULL);
    if (!queued->ok)
        call_fail(call, &queued->err);
    else if (pending->fd >= 0)
        call_finish_with_fd(call, take_fd(&pending->fd), 0);
    else
        call_finish(call);
    close_fd(&pending->fd);
    text_fini(&pending->reply);
    free(queued);
}

static bool start(struct call *call, enum lane lane, bool needs_connection,
                  registry_call_fn *answer, struct error *err)
{
    struct connection *connection = call->connection;
    struct lane_call *queued = malloc(sizeof *queued);
    if (!queued)
        return fail_memory(err);
    *queued = (struct lane_call){ .pending = { call, &service_of(call)->records, connection->user,
                                               .fd = -1 },
                                  .call = call,
                                  .lane = lane,
                                  .needs_connection = needs_connection,
                                  .answer = answer,
                                  .task = { run, on_done },
                                  .pager = { resume },
                                  .ok = true };
    submit(queued);
    return true;
}

bool registry_call_start(struct call *call, enum lane lane, registry_call_fn *answer,
                         struct error *err)
{
    return start(call, lane, true, answer, err);
}

bool registry_call_start_unconnected(struct call *call, registry_call_fn *answer, struct error *err)
{
    return start(call, LANE_CHANGE, false, answer, err);
}

bool registry_call_may_change(const struct call *call, struct error *err)
{
    const struct records *records = &service_of(call)->records;
    return !records->is_in_memory ||
           fail(err, ERR_SYSTEM,
                "the registry cannot change until this is put right and the daemon restarted: %s",
                records->problem.message);
}
