#include "daemon/rpc/connections.h"

#include "base/system.h"
#include "proto/interface.h"

#include <sys/ioctl.h>

/* Replies to pipelined calls are sent together, up to this much. A call of this size is read
 * whatever its user's quota. */
enum { BATCH_BYTES = 64 << 10 };

/* A connection, with what this file needs to move it along. */
struct driver {
    struct connection connection;
    struct connections *all;
    uv_poll_t poll;
    int events;
    struct call call;
    struct turn turn;

    /* What the user is charged for the channel's queues. */
    int64_t n_queued_bytes;
    int64_t n_queued_fds;

    bool is_advancing;
    bool has_sent_all; /* the client has shut its side, and may still be reading */
    bool is_closed;
    bool is_handle_closed;
};

static void on_poll(uv_poll_t *poll, int status, int events);
static enum transfer receive(struct driver *driver);

static struct driver *driver_of(struct connection *connection)
{
    return CONTAINER_OF(connection, struct driver, connection);
}

/* Changes the connection's charge against a quota from `*charged` to `amount`. */
static void recharge(struct driver *driver, enum quota quota, int64_t *charged, int64_t amount)
{
    driver->connection.user->used[quota] += amount - *charged;
    *charged = amount;
}

/* A call's text stays in `in` until it is answered, so its parsed copy needs no charge of its own.
 */
static void charge_channel(struct driver *driver)
{
    const struct channel *channel = &driver->connection.channel;
    recharge(driver, QUOTA_FDS, &driver->n_queued_fds, channel->n_fds);
    recharge(driver, QUOTA_QUEUED_BYTES, &driver->n_queued_bytes,
             (int64_t)(channel->in.size + channel->out.size));
}

static void free_if_unused(struct driver *driver)
{
    if (!driver->is_handle_closed || driver->call.is_active)
        return;
    struct connection *connection = &driver->connection;
    buffers_fini(&connection->buffers, driver->all->loop);
    sets_fini(&connection->sets);
    struct user *user = connection->user;
    unread_fds_hang_up(&driver->all->unread_fds, take_fd(&connection->channel.socket), user,
                       connection->n_unread_fds);
    channel_fini(&connection->channel);
    user_refund(user, QUOTA_FDS, driver->n_queued_fds);
    user_refund(user, QUOTA_QUEUED_BYTES, driver->n_queued_bytes);
    user_refund(user, QUOTA_CONNECTIONS, 1);
    free(driver);
}

static void on_closed(uv_handle_t *poll)
{
    struct driver *driver = poll->data;
    driver->is_handle_closed = true;
    free_if_unused(driver);
}

static void close_connection(struct driver *driver)
{
    struct connection *connection = &driver->connection;
    if (driver->is_closed)
        return;
    driver->is_closed = connection->is_gone = true;
    LIST_REMOVE(connection, link);
    turn_cancel(&driver->all->turns, &connection->user->turns, &driver->turn);
    uv_close((uv_handle_t *)&driver->poll, on_closed);
    driver->all->n_open--;
    driver->all->on_count(driver->all);
    call_resume(&driver->call);
}

/* Changing what is polled costs system calls, and a call that is answered at once changes nothing.
 */
static void poll_for(struct driver *driver, int events)
{
    if (events != driver->events)
        uv_poll_start(&driver->poll, events, on_poll);
    driver->events = events;
}

static bool next_message(struct driver *driver, const char **message, struct error *err)
{
    struct connection *connection = &driver->connection;
    int64_t room = min_i64(user_room(connection->user, QUOTA_QUEUED_BYTES), MAX_CALL_BYTES) +
                   driver->n_queued_bytes;
    connection->channel.max_message_bytes =
        (size_t)min_i64(max_i64(room, BATCH_BYTES), MAX_CALL_BYTES);
    return channel_next(&connection->channel, message, err) ||
           (room < MAX_CALL_BYTES && user_refuse(connection->user, QUOTA_QUEUED_BYTES, err));
}

static void start_call(struct driver *driver, const char *message, int64_t started_ns)
{
    struct call *call = &driver->call;
    call->started_ns = started_ns;
    call->times = &driver->all->call_times;
    driver->connection.n_calls++;
    driver->all->n_calls++;
    const char *method = "";
    struct error err;
    if (!call_start(call, message, &method, &err) || !driver->all->dispatch(call, method, &err))
        call_fail(call, &err);
}

/* Returns whether it stopped because no whole message is left. */
static bool take_calls(struct driver *driver)
{
    struct channel *channel = &driver->connection.channel;
    struct turn_share *share = &driver->connection.user->turns;
    int64_t last_ns = now_ns();
    while (!driver->call.is_active && channel_unsent(channel) < BATCH_BYTES &&
           channel->out_fd < 0 && !channel->out.failed && !driver->turn.is_waiting) {
        const char *message;
        struct error err;
        if (channel_unconsumed(channel) && !turn_share_has_time(share))
            turn_wait(&driver->all->turns, share, &driver->turn);
        else if (!next_message(driver, &message, &err))
            call_refuse(&driver->call, channel->skipped.is_oneway, &err);
        else if (message)
            start_call(driver, message, last_ns);
        else
            return true;
        int64_t spent_ns = now_ns() - last_ns;
        share->spent_ns += spent_ns;
        last_ns += spent_ns;
    }
    return false;
}

/* Goes through the messages that a client sent before it went. Nothing is polled: the end of a call
 * or a new turn brings us back. */
static void take_last_calls(struct driver *driver)
{
    struct channel *channel = &driver->connection.channel;
    driver->is_advancing = true;
    for (;;) {
        channel_drop_unsent(channel);
        if (take_calls(driver)) {
            if (driver->has_sent_all || receive(driver) != TRANSFER_DONE)
                break;
        } else if (driver->call.is_active || driver->turn.is_waiting) {
            driver->is_advancing = false;
            charge_channel(driver);
            return;
        }
    }
    driver->is_advancing = false;
    close_connection(driver);
}

/* No reply can be sent any more. */
static void lose_client(struct driver *driver)
{
    struct channel *channel = &driver->connection.channel;
    int n_unread = 0;
    ioctl(channel->socket, FIONREAD, &n_unread);
    if (n_unread == 0 && channel_unconsumed(channel) == 0) {
        close_connection(driver);
        return;
    }
    driver->connection.is_gone = true;
    uv_poll_stop(&driver->poll);
    call_resume(&driver->call);
    take_last_calls(driver);
}

/* Does whatever has become possible: more calls, sending, closing, or freeing the connection. */
static void advance(struct connection *connection)
{
    struct driver *driver = driver_of(connection);
    if (driver->is_advancing)
        return;
    if (connection->is_gone) {
        (driver->is_closed ? free_if_unused : take_last_calls)(driver);
        return;
    }

    bool is_starved;
    enum transfer sent;
    driver->is_advancing = true;
    do {
        is_starved = take_calls(driver);
        sent =
            connection->channel.out.failed ? TRANSFER_CLOSED : channel_flush(&connection->channel);
    } while (sent == TRANSFER_DONE && !is_starved && !driver->turn.is_waiting &&
             !driver->call.is_active);
    driver->is_advancing = false;
    charge_channel(driver);

    /* During a call we poll for UV_PRIORITIZED, which no client sends, because libuv reports a
     * hang-up as whatever event was asked for. UV_DISCONNECT would also report a client that has
     * only finished sending. */
    if (sent == TRANSFER_BLOCKED) {
        poll_for(driver, UV_WRITABLE);
    } else if (sent == TRANSFER_DONE && driver->call.is_active) {
        poll_for(driver, UV_PRIORITIZED);
        call_resume(&driver->call);
    } else if (sent != TRANSFER_DONE) {
        lose_client(driver);
    } else if (is_starved && driver->has_sent_all) {
        close_connection(driver);
    } else if (is_starved || driver->events == UV_WRITABLE) {
        poll_for(driver, UV_READABLE);
    }
}

static void take_turn(struct turn *turn)
{
    advance(&CONTAINER_OF(turn, struct driver, turn)->connection);
}

/* Refunds the fds that the client has read, and closes new ones that pass the user's quota. */
static void count_fds(struct driver *driver)
{
    struct connection *connection = &driver->connection;
    struct channel *channel = &connection->channel;
    if (connection->n_unread_fds && !socket_has_unread(channel->socket))
        recharge(driver, QUOTA_FDS, &connection->n_unread_fds, 0);
    while (channel->n_fds > driver->n_queued_fds &&
           channel->n_fds - driver->n_queued_fds > user_room(connection->user, QUOTA_FDS)) {
        close_fd(&channel->fds[--channel->n_fds]);
        connection->has_refused_fd = true;
    }
}

static enum transfer receive(struct driver *driver)
{
    struct channel *channel = &driver->connection.channel;
    struct error err;
    enum transfer received = channel_receive(channel);
    count_fds(driver);
    if (received == TRANSFER_DONE || received == TRANSFER_BLOCKED)
        return received;
    driver->has_sent_all = true;
    if (received == TRANSFER_NO_MEMORY)
        (void)fail_memory(&err);
    else if (channel->owes_refusal)
        error_set(&err, ERR_LIMIT, "the message is longer than %zu bytes, and has no end",
                  channel->max_message_bytes);
    else if (channel->in.size)
        error_set(&err, ERR_PROTOCOL, "%zu bytes were not followed by the NUL that ends a message",
                  channel->in.size);
    else
        return received;
    driver->is_advancing = true;
    call_refuse(&driver->call,
                received == TRANSFER_CLOSED && message_is_oneway(text_string(&channel->in)), &err);
    driver->is_advancing = false;
    return received;
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct driver *driver = poll->data;
    if (driver->turn.is_waiting && status == 0 && !(events & UV_WRITABLE)) {
        /* The connection may not read before its turn, so the event would repeat. The turn will
         * find out whether the client has gone. Most turns come before any such event. */
        uv_poll_stop(poll);
        driver->events = 0;
    } else if (status < 0 || events & UV_PRIORITIZED) {
        lose_client(driver);
    } else {
        if (events & UV_READABLE)
            receive(driver);
        advance(&driver->connection);
    }
}

bool connections_add(struct connections *connections, int socket, struct user *user, pid_t pid,
                     struct error *err)
{
    if (!user_charge(user, QUOTA_CONNECTIONS, 1, err))
        return false;
    struct driver *driver = calloc(1, sizeof *driver);
    if (!driver || uv_poll_init(connections->loop, &driver->poll, socket) < 0) {
        free(driver);
        user_refund(user, QUOTA_CONNECTIONS, 1);
        return fail_memory(err);
    }
    struct connection *connection = &driver->connection;
    struct error checked_at_start;
    target_parse(connections->config->cpu, isa_of_host(), &connection->target, &checked_at_start);
    connection->n_threads = connections->config->n_threads;
    connection->advance = advance;
    connection->context = connections->context;
    connection->user = connection->buffers.user = connection->sets.user = user;
    connection->pid = pid;
    channel_init(&connection->channel, socket, MAX_CALL_BYTES);
    driver->all = connections;
    driver->poll.data = driver;
    driver->call = (struct call){ .connection = connection, .fd = -1 };
    driver->turn.take = take_turn;
    LIST_INSERT_HEAD(&connections->open, connection, link);
    connections->n_open++;
    connections->on_count(connections);
    poll_for(driver, UV_READABLE);
    return true;
}

void connections_drain(struct connections *connections)
{
    struct connection *connection;
    LIST_FOREACH(connection, &connections->open, link)
    shutdown(connection->channel.socket, SHUT_RD);
}

void connections_close_all(struct connections *connections)
{
    while (!LIST_EMPTY(&connections->open))
        close_connection(driver_of(LIST_FIRST(&connections->open)));
}

void connections_end_stalled_listings(struct connections *connections)
{
    struct connection *connection;
    LIST_FOREACH(connection, &connections->open, link)
    call_end_if_stalled(&driver_of(connection)->call, connections->config->stall_timeout_ms);
}

void connections_init(struct connections *connections)
{
    turns_init(&connections->turns, connections->loop);
    unread_fds_init(&connections->unread_fds, connections->loop);
}

void connections_fini(struct connections *connections)
{
    unread_fds_fini(&connections->unread_fds);
    users_fini(&connections->users);
}
