#include "daemon/rpc/connection.h"

#include "base/system.h"
#include "proto/interface.h"

/* Replies to pipelined calls are sent together, up to this much. A call of this size is read
 * whatever its user's quota. */
enum { BATCH_BYTES = 64 << 10 };

static void on_poll(uv_poll_t *poll, int status, int events);

/* Makes `*charged`, and its part of the user's total, `amount`. */
static void recharge(struct connection *connection, enum quota quota, int64_t *charged,
                     int64_t amount)
{
    connection->user->used[quota] += amount - *charged;
    *charged = amount;
}

/* A call stays in `in` until it is answered, and stands there for its parsed copy too. */
static void charge_channel(struct connection *connection)
{
    const struct channel *channel = &connection->channel;
    recharge(connection, QUOTA_FDS, &connection->n_queued_fds, channel->n_fds);
    recharge(connection, QUOTA_QUEUED_BYTES, &connection->n_queued_bytes,
             (int64_t)(channel->in.size + channel->out.size));
}

static void free_if_unused(struct connection *connection)
{
    if (!connection->is_handle_closed || connection->call.is_active)
        return;
    buffers_fini(&connection->buffers, &connection->server->loop);
    sets_fini(&connection->sets);
    struct user *user = connection->user;
    unread_fds_hang_up(&connection->server->unread_fds, take_fd(&connection->channel.socket), user,
                       connection->n_unread_fds);
    channel_fini(&connection->channel);
    user_refund(user, QUOTA_FDS, connection->n_queued_fds);
    user_refund(user, QUOTA_QUEUED_BYTES, connection->n_queued_bytes);
    user_refund(user, QUOTA_CONNECTIONS, 1);
    free(connection);
}

static void on_closed(uv_handle_t *poll)
{
    struct connection *connection = poll->data;
    connection->is_handle_closed = true;
    free_if_unused(connection);
}

void connection_close(struct connection *connection)
{
    if (connection->is_closed)
        return;
    connection->is_closed = true;
    LIST_REMOVE(connection, link);
    turn_cancel(&connection->server->turns, &connection->user->turns, &connection->turn);
    uv_close((uv_handle_t *)&connection->poll, on_closed);
    server_count_connection(connection->server, -1);
    call_resume(&connection->call);
}

void connection_drain(struct connection *connection)
{
    shutdown(connection->channel.socket, SHUT_RD);
}

/* Changing what is polled costs system calls, and a call that is answered at once changes nothing.
 */
static void poll_for(struct connection *connection, int events)
{
    if (events != connection->events)
        uv_poll_start(&connection->poll, events, on_poll);
    connection->events = events;
}

static bool next_message(struct connection *connection, const char **message, struct error *err)
{
    int64_t room = min_i64(user_room(connection->user, QUOTA_QUEUED_BYTES), MAX_CALL_BYTES) +
                   connection->n_queued_bytes;
    connection->channel.max_message_bytes =
        (size_t)min_i64(max_i64(room, BATCH_BYTES), MAX_CALL_BYTES);
    return channel_next(&connection->channel, message, err) ||
           (room < MAX_CALL_BYTES && user_refuse(connection->user, QUOTA_QUEUED_BYTES, err));
}

/* Returns whether it stopped for want of a message. */
static bool take_calls(struct connection *connection)
{
    struct channel *channel = &connection->channel;
    struct turn_share *share = &connection->user->turns;
    int64_t last_ns = now_ns();
    while (!connection->call.is_active && channel_unsent(channel) < BATCH_BYTES &&
           channel->out_fd < 0 && !channel->out.failed && !connection->turn.is_waiting) {
        const char *message;
        struct error err;
        if (channel_unconsumed(channel) && !turn_share_has_time(share))
            turn_wait(&connection->server->turns, share, &connection->turn);
        else if (!next_message(connection, &message, &err))
            call_refuse(&connection->call, &err);
        else if (message)
            call_start(&connection->call, message, last_ns);
        else
            return true;
        int64_t spent_ns = now_ns() - last_ns;
        share->spent_ns += spent_ns;
        last_ns += spent_ns;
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

    bool is_starved;
    enum transfer sent;
    connection->is_advancing = true;
    do {
        is_starved = take_calls(connection);
        sent =
            connection->channel.out.failed ? TRANSFER_CLOSED : channel_flush(&connection->channel);
    } while (sent == TRANSFER_DONE && !is_starved && !connection->turn.is_waiting &&
             !connection->call.is_active);
    connection->is_advancing = false;
    charge_channel(connection);

    /* libuv reports a hang-up as whatever event was asked for. Asking for one that never comes
     * tells a client that is gone from one that has only finished sending, which UV_DISCONNECT
     * cannot. */
    if (sent == TRANSFER_BLOCKED) {
        poll_for(connection, UV_WRITABLE);
    } else if (sent == TRANSFER_DONE && connection->call.is_active) {
        poll_for(connection, UV_PRIORITIZED);
        call_resume(&connection->call);
    } else if (sent != TRANSFER_DONE || (is_starved && connection->has_sent_all)) {
        connection_close(connection);
    } else if (is_starved || connection->events == UV_WRITABLE) {
        poll_for(connection, UV_READABLE);
    }
}

static void take_turn(struct turn *turn)
{
    connection_advance(CONTAINER_OF(turn, struct connection, turn));
}

static void count_fds(struct connection *connection)
{
    struct channel *channel = &connection->channel;
    if (connection->n_unread_fds && !socket_has_unread(channel->socket))
        recharge(connection, QUOTA_FDS, &connection->n_unread_fds, 0);
    while (channel->n_fds > connection->n_queued_fds &&
           channel->n_fds - connection->n_queued_fds > user_room(connection->user, QUOTA_FDS)) {
        close_fd(&channel->fds[--channel->n_fds]);
        connection->has_refused_fd = true;
    }
}

static void receive(struct connection *connection)
{
    struct channel *channel = &connection->channel;
    struct error err;
    enum transfer received = channel_receive(channel);
    count_fds(connection);
    if (received == TRANSFER_DONE || received == TRANSFER_BLOCKED)
        return;
    connection->has_sent_all = true;
    if (received == TRANSFER_NO_MEMORY)
        (void)fail_memory(&err);
    else if (channel->in.size)
        error_set(&err, ERR_PROTOCOL, "%zu bytes were not followed by the NUL that ends a message",
                  channel->in.size);
    else
        return;
    connection->is_advancing = true;
    call_refuse(&connection->call, &err);
    connection->is_advancing = false;
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct connection *connection = poll->data;
    if (connection->turn.is_waiting && status == 0 && !(events & UV_WRITABLE)) {
        /* Its turn will find out whether it has gone. Most come too soon for this to happen. */
        uv_poll_stop(poll);
        connection->events = 0;
    } else if (status < 0 || events & UV_PRIORITIZED) {
        connection_close(connection);
    } else {
        if (events & UV_READABLE)
            receive(connection);
        connection_advance(connection);
    }
}

bool connection_start(struct server *server, int socket, struct user *user, pid_t pid,
                      struct error *err)
{
    if (!user_charge(user, QUOTA_CONNECTIONS, 1, err))
        return false;
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection || uv_poll_init(&server->loop, &connection->poll, socket) < 0) {
        free(connection);
        user_refund(user, QUOTA_CONNECTIONS, 1);
        return fail_memory(err);
    }
    struct error checked_at_start;
    target_parse(server->config->cpu, isa_of_host(), &connection->target, &checked_at_start);
    connection->n_threads = server->config->n_threads;
    connection->server = server;
    connection->user = connection->buffers.user = connection->sets.user = user;
    connection->pid = pid;
    connection->poll.data = connection;
    connection->call = (struct call){ .connection = connection, .fd = -1 };
    connection->turn.take = take_turn;
    channel_init(&connection->channel, socket, MAX_CALL_BYTES);
    LIST_INSERT_HEAD(&server->connections, connection, link);
    server_count_connection(server, 1);
    poll_for(connection, UV_READABLE);
    return true;
}
