#include "daemon/call.h"

#include "daemon/connection.h"
#include "daemon/methods.h"
#include "proto/interface.h"

#include <inttypes.h>
#include <stdio.h>

static struct text *output(const struct call *call)
{
    return &call->connection->channel.out;
}

static struct text *open_reply(struct call *call, const char *interface, const char *error)
{
    struct text *out = output(call);
    call->reply_at = out->size;
    json_begin(out, NULL, '{');
    if (error)
        text_printf(out, "\"error\":\"%s.%s\"", interface, error);
    json_begin(out, "parameters", '{');
    return out;
}

/* `trailer` is what follows the parameters. */
static void close_reply(struct call *call, const char *trailer)
{
    struct text *out = output(call);
    text_add_bytes(out, trailer, strlen(trailer) + 1);
    if (call->is_oneway)
        text_set_size(out, call->reply_at);
}

static void end(struct call *call)
{
    struct connection *connection = call->connection;
    cJSON_Delete(call->message);
    close_fd(&call->fd);
    held_record_unref(call->record);
    *call = (struct call){ .connection = connection, .fd = -1 };
    connection_advance(connection);
}

struct text *call_reply(struct call *call)
{
    return open_reply(call, NULL, NULL);
}

void call_continue(struct call *call)
{
    close_reply(call, "},\"continues\":true}");
}

void call_finish(struct call *call)
{
    close_reply(call, "}}");
    end(call);
}

void call_finish_with_fd(struct call *call, int fd)
{
    if (call->is_oneway)
        close(fd);
    else
        channel_attach_fd(&call->connection->channel, fd, call->reply_at);
    close_reply(call, "},\"fds\":1}");
    end(call);
}

struct text *call_error(struct call *call, const struct error *err)
{
    struct text *reply = open_reply(call, OPKILN_INTERFACE, status_name(err->code));
    json_put_string(reply, "message", err->message);
    return reply;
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
    json_put_string(open_reply(call, SERVICE_INTERFACE, error), field, shortened);
    call_finish(call);
}

void call_refuse(struct call *call, const struct error *err)
{
    call->is_active = true;
    call_fail(call, err);
}

/* No method takes more than one, but a call that claims more still takes them from the queue. */
static bool claim_fds(struct call *call, struct error *err)
{
    struct channel *channel = &call->connection->channel;
    int64_t n_stated = 0, n_queued = channel->n_fds;
    if (!json_get_int(call->message, "fds", OPTIONAL, &n_stated, err))
        return false;
    for (int64_t i = 0; i < min_i64(n_stated, n_queued); i++) {
        close_fd(&call->fd);
        call->fd = channel_take_fd(channel);
    }
    if (n_stated < 0 || n_stated > 1)
        return fail(err, ERR_PROTOCOL, "a call carries 0 or 1 fds, not %" PRId64, n_stated);
    if (n_stated > n_queued)
        return fail(err, ERR_PROTOCOL, "the call states 1 fd, but none arrived");
    return true;
}

static bool read_envelope(struct call *call, const char *message, const char **method,
                          struct error *err)
{
    if (!json_check_call(message, err))
        return false;
    call->message = json_parse_object(message, err);
    if (call->message && json_get_bool(call->message, "oneway", OPTIONAL, &call->is_oneway, err) &&
        claim_fds(call, err) &&
        json_get_bool(call->message, "more", OPTIONAL, &call->wants_more, err) &&
        json_get_string(call->message, "method", REQUIRED, method, err) &&
        json_get_object(call->message, "parameters", OPTIONAL, &call->parameters, err))
        return true;
    err->code = ERR_PROTOCOL;
    return false;
}

void call_start(struct call *call, const char *message)
{
    call->is_active = true;
    call->connection->server->n_calls++;
    const char *method = "";
    struct error err;
    if (!read_envelope(call, message, &method, &err) || !methods_dispatch(call, method, &err))
        call_fail(call, &err);
}
