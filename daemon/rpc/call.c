#include "daemon/rpc/call.h"

#include "base/system.h"
#include "proto/interface.h"

#include <inttypes.h>
#include <stdio.h>

static struct text *output(const struct call *call)
{
    return &call->connection->channel.out;
}

/* Notes where the next reply starts, so that it can be taken back. */
static struct text *mark_reply(struct call *call)
{
    call->reply_at = output(call)->size;
    return output(call);
}

/* `flags` are those of message_end(). */
static void close_reply(struct call *call, unsigned flags)
{
    struct text *out = output(call);
    message_end(out, flags);
    if (call->is_oneway)
        text_set_size(out, call->reply_at);
}

/* Closes the reply. If memory or the quota does not allow it, takes the reply back and fails. */
static bool try_reply(struct call *call, unsigned flags, struct error *err)
{
    enum { ALWAYS_ALLOWED_BYTES = 4096 }; /* a connection queues only a few replies */
    struct user *user = call->connection->user;
    struct text *out = output(call);
    close_reply(call, flags);
    int64_t size = (int64_t)(out->size - call->reply_at);
    if (out->failed)
        (void)fail_memory(err);
    else if (size > ALWAYS_ALLOWED_BYTES && size > user_room(user, QUOTA_QUEUED_BYTES))
        user_refuse(user, QUOTA_QUEUED_BYTES, err);
    else
        return true;
    text_set_size(out, call->reply_at);
    return false;
}

static void end(struct call *call)
{
    struct connection *connection = call->connection;
    if (call->times)
        histogram_add(call->times, now_ns() - call->started_ns);
    cJSON_Delete(call->message);
    close_fd(&call->fd);
    held_record_unref(call->record);
    *call = (struct call){ .connection = connection, .fd = -1 };
    connection->advance(connection);
}

struct text *call_reply(struct call *call)
{
    message_begin_reply(mark_reply(call));
    return output(call);
}

void call_continue(struct call *call, struct pager *pager)
{
    struct error err;
    bool is_queued = try_reply(call, MESSAGE_CONTINUES, &err);
    if (!pager)
        return;
    if (!is_queued) {
        pager->resume(pager, &err);
        return;
    }
    pager->paused_ns = now_ns();
    call->pager = pager;
    if (call->connection->is_gone)
        call_resume(call);
    else
        call->connection->advance(call->connection);
}

void call_resume(struct call *call)
{
    struct pager *pager = take(call->pager);
    struct error err;
    if (pager && call->connection->is_gone)
        error_set(&err, ERR_UNAVAILABLE, "the client has gone");
    if (pager)
        pager->resume(pager, call->connection->is_gone ? &err : NULL);
}

void call_end_if_stalled(struct call *call, uint64_t timeout_ms)
{
    if (!call->pager || (uint64_t)(now_ns() - call->pager->paused_ns) / 1000000 < timeout_ms)
        return;
    struct pager *pager = take(call->pager);
    struct error err;
    error_set(&err, ERR_TIMEOUT,
              "the listing was left unread for %" PRIu64 " ms, and the registry has changed",
              timeout_ms);
    pager->resume(pager, &err);
}

static void finish_with_error(struct call *call, const struct error *err)
{
    call_error(call, err);
    close_reply(call, 0); /* if even this fails, the connection closes */
    end(call);
}

void call_finish(struct call *call)
{
    struct error err;
    if (try_reply(call, 0, &err))
        end(call);
    else
        finish_with_error(call, &err);
}

void call_finish_with_fd(struct call *call, int fd, unsigned flags)
{
    struct connection *connection = call->connection;
    struct error err;
    if (!try_reply(call, flags, &err) ||
        (!call->is_oneway && !user_charge(connection->user, QUOTA_FDS, 1, &err))) {
        close(fd);
        text_set_size(output(call), call->reply_at);
        finish_with_error(call, &err);
        return;
    }
    connection->n_unread_fds += !call->is_oneway;
    if (call->is_oneway)
        close(fd);
    else
        channel_attach_fd(&connection->channel, fd, call->reply_at);
    end(call);
}

struct text *call_error(struct call *call, const struct error *err)
{
    message_begin_failure(mark_reply(call), err);
    return output(call);
}

void call_fail(struct call *call, const struct error *err)
{
    call_error(call, err);
    call_finish(call);
}

void call_fail_service(struct call *call, const char *error, const char *field, const char *value)
{
    char shortened[256];
    snprintf(shortened, sizeof shortened, "%s", value);
    message_begin_error(mark_reply(call), SERVICE_INTERFACE, error);
    json_put_string(output(call), field, shortened);
    call_finish(call);
}

void call_refuse(struct call *call, bool is_oneway, const struct error *err)
{
    call->is_active = true;
    call->is_oneway = is_oneway;
    call_fail(call, err);
}

static bool fail_missing_fd(struct connection *connection, struct error *err)
{
    bool was_refused = connection->has_refused_fd, was_lost = connection->channel.has_lost_fd;
    connection->has_refused_fd = connection->channel.has_lost_fd = false;
    if (was_refused)
        return user_refuse(connection->user, QUOTA_FDS, err);
    return was_lost ? fail(err, ERR_LIMIT,
                           "the call's fd was lost: the daemon has reached its limit of open files")
                    : fail(err, ERR_PROTOCOL, "the call states 1 fd, but none arrived");
}

static bool fail_envelope(struct error *err)
{
    if (err->code != ERR_MEMORY)
        err->code = ERR_PROTOCOL;
    return false;
}

/* A call has the parameter `fd`, which is the place of its fd among those sent with it, or else
 * their number in `fds` beside its parameters. No method takes more than one. A call that claims
 * more still takes them from the queue, so that the next call does not get them. */
static bool claim_fds(struct call *call, struct error *err)
{
    struct channel *channel = &call->connection->channel;
    int64_t place = -1, n_queued = channel->n_fds;
    if (!json_get_int(tree_get(call->message, "parameters"), "fd", OPTIONAL, &place, err))
        return false;
    int64_t n_stated = place + 1;
    if (!json_get_int(call->message, "fds", OPTIONAL, &n_stated, err))
        return fail_envelope(err);
    for (int64_t i = 0; i < min_i64(n_stated, n_queued); i++) {
        close_fd(&call->fd);
        call->fd = channel_take_fd(channel);
    }
    if (n_stated < 0 || n_stated > 1)
        return fail(err, ERR_PROTOCOL, "a call carries 0 or 1 fds, not %" PRId64, n_stated);
    return n_stated <= n_queued || fail_missing_fd(call->connection, err);
}

/* A client that asks for an upgrade takes any reply but an error for a yes. */
static bool read_envelope(struct call *call, const char **method, struct error *err)
{
    bool wants_upgrade = false;
    return json_get_bool(call->message, "more", OPTIONAL, &call->wants_more, err) &&
           json_get_bool(call->message, "upgrade", OPTIONAL, &wants_upgrade, err) &&
           json_get_string(call->message, "method", REQUIRED, method, err) &&
           json_get_object(call->message, "parameters", OPTIONAL, &call->parameters, err) &&
           (!wants_upgrade ||
            fail(err, ERR_PROTOCOL, "no method can upgrade the connection to another protocol"));
}

bool call_start(struct call *call, const char *message, const char **method, struct error *err)
{
    call->is_active = true;
    call->message = message_check_call(message, err) ? json_parse_object(message, err) : NULL;
    if (!call->message) {
        call->is_oneway = message_is_oneway(message);
        return false;
    }
    if (!json_get_bool(call->message, "oneway", OPTIONAL, &call->is_oneway, err))
        return fail_envelope(err);
    return claim_fds(call, err) && (read_envelope(call, method, err) || fail_envelope(err)) &&
           (!call_is_abandoned(call) || fail(err, ERR_UNAVAILABLE, "the client has gone"));
}
