#include "daemon/connection.h"

#include "proto/interface.h"

/* Replies to pipelined calls are sent together, up to this much. */
enum { BATCH_BYTES = 64 << 10 };

static void on_poll(uv_poll_t *poll, int status, int events);

static void free_if_unused(struct connection *connection)
{
    if (!connection->is_handle_closed || connection->call.is_active)
        return;
    buffers_fini(&connection->buffers, &connection->server->loop);
    sets_fini(&connection->sets);
    channel_fini(&connection->channel);
    free(connection);
}

static void on_closed(uv_handle_t *poll)
{
    struct connection *connection = poll->data;
    connection->is_handle_closed = true;
    close_fd(&connection->channel.socket);
    free_if_unused(connection);
}

void connection_close(struct connection *connection)
{
    if (connection->is_closed)
        return;
    connection->is_closed = true;
    LIST_REMOVE(connection, link);
    uv_close((uv_handle_t *)&connection->poll, on_closed);
    server_connection_closed(connection->server);
}

/* Changing what is polled costs system calls, and a call that is answered at once changes nothing.
 */
static void poll_for(struct connection *connection, int events)
{
    if (events != connection->events)
        uv_poll_start(&connection->poll, events, on_poll);
    connection->events = events;
}

/* Returns whether it stopped for want of a message. */
static bool take_calls(struct connection *connection)
{
    struct channel *channel = &connection->channel;
    while (!connection->call.is_active && !connection->server->is_stopping &&
           channel_unsent(channel) < BATCH_BYTES && channel->out_fd < 0) {
        const char *message;
        struct error err;
        if (!channel_next(channel, &message, &err))
            call_refuse(&connection->call, &err);
        else if (message)
            call_start(&connection->call, message);
        else
            return true;
    }
    return false;
}

void connection_advance(struct connection *connection)
{
    if (connection->is_advancing)
        return;
    if (connection->is_closed) {
        free_if_unused(connection);
        return;
    }

    bool is_starved, is_stopping;
    enum transfer sent;
    connection->is_advancing = true;
    do {
        is_starved = take_calls(connection);
        is_stopping = connection->server->is_stopping;
        sent =
            connection->channel.out.failed ? TRANSFER_CLOSED : channel_flush(&connection->channel);
    } while (sent == TRANSFER_DONE && !is_starved && !is_stopping && !connection->call.is_active);
    connection->is_advancing = false;

    /* libuv reports a hang-up as whatever event was asked for. Asking for one that never comes
     * tells a client that is gone from one that has only finished sending, which UV_DISCONNECT
     * cannot. */
    if (sent == TRANSFER_BLOCKED)
        poll_for(connection, UV_WRITABLE);
    else if (sent == TRANSFER_DONE && connection->call.is_active)
        poll_for(connection, UV_PRIORITIZED);
    else if (sent == TRANSFER_CLOSED || connection->has_sent_all || is_stopping)
        connection_close(connection);
    else
        poll_for(connection, UV_READABLE);
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct connection *connection = poll->data;
    if (status < 0 || events & UV_PRIORITIZED) {
        connection_close(connection);
        return;
    }
    if (events & UV_READABLE && channel_receive(&connection->channel) == TRANSFER_CLOSED) {
        connection->has_sent_all = true;
        if (connection->channel.in.size) {
            struct error err;
            error_set(&err, ERR_PROTOCOL,
                      "%zu bytes were not followed by the NUL that ends a message",
                      connection->channel.in.size);
            connection->is_advancing = true;
            call_refuse(&connection->call, &err);
            connection->is_advancing = false;
        }
    }
    connection_advance(connection);
}

bool connection_start(struct server *server, int socket)
{
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection || uv_poll_init(&server->loop, &connection->poll, socket) < 0) {
        free(connection);
        close(socket);
        return false;
    }
    struct error checked_at_start;
    target_parse(server->config->cpu, isa_of_host(), &connection->target, &checked_at_start);
    connection->n_threads = server->config->n_threads;
    connection->server = server;
    connection->poll.data = connection;
    connection->call = (struct call){ .connection = connection, .fd = -1 };
    channel_init(&connection->channel, socket, MAX_CALL_BYTES);
    LIST_INSERT_HEAD(&server->connections, connection, link);
    poll_for(connection, UV_READABLE);
    return true;
}
