#include "clients/c/link.h"

#include "base/system.h"
#include "base/version.h"
#include "proto/interface.h"
#include "proto/message.h"

#include <errno.h>
#include <poll.h>

enum { MAX_ATTEMPTS = 3 };

void reply_fini(struct reply *reply)
{
    cJSON_Delete(reply->message);
    close_fd(&reply->fd);
    *reply = (struct reply)NO_REPLY;
}

static bool fail_timeout(struct link *link, struct error *err)
{
    link->is_broken = true;
    return fail(err, ERR_TIMEOUT, "the daemon (pid %d) did not answer within %d ms",
                link->daemon.pid, link->client->timeout_ms);
}

/* One deadline covers sending a call and receiving its answer, however many pieces they take. */
static bool await(struct link *link, short events, struct error *err)
{
    int64_t now = now_ns();
    if (!link->deadline_ns)
        link->deadline_ns = now + link->client->timeout_ms * INT64_C(1000000);
    for (; now < link->deadline_ns; now = now_ns()) {
        if (!interrupt_may_continue(&link->interrupt, err)) {
            link->is_broken = true;
            return false;
        }
        if (poll(&(struct pollfd){ link->channel.socket, events }, 1,
                 interrupt_next_wait_ms(link->deadline_ns - now)) > 0)
            return true;
    }
    return fail_timeout(link, err);
}

/* The daemon reads nothing during a call, and closes its socket only once the call has ended. So a
 * byte that is sent now stays in the queue until then. */
bool link_abandon(struct link *link)
{
    enum { MAX_WAIT_MS = 100 };
    int socket = link->channel.socket;
    link->is_broken = true;
    if (socket_has_unread(socket) || send(socket, " ", 1, MSG_NOSIGNAL | MSG_DONTWAIT) != 1 ||
        shutdown(socket, SHUT_RDWR) < 0)
        return false;
    int64_t deadline_ns = now_ns() + MAX_WAIT_MS * INT64_C(1000000);
    while (socket_has_unread(socket) && now_ns() < deadline_ns)
        poll(NULL, 0, 1);
    return !socket_has_unread(socket);
}

static bool check_transfer(struct link *link, enum transfer result, struct error *err)
{
    if (result == TRANSFER_DONE || result == TRANSFER_BLOCKED)
        return true;
    link->is_broken = true;
    link->is_lost = result == TRANSFER_CLOSED;
    return link->is_lost
               ? fail(err, ERR_UNAVAILABLE, "the daemon (pid %d) at %s closed the connection",
                      link->daemon.pid, link->address.sun_path)
               : fail_memory(err);
}

struct text *link_begin(struct link *link, const char *method)
{
    struct text *call = &link->channel.out;
    text_set_size(call, 0);
    message_begin_call(call, OPKILN_INTERFACE, method);
    return call;
}

bool link_send(struct link *link, int fd, bool wants_more, struct error *err)
{
    struct text *call = &link->channel.out;
    message_end(call, (wants_more ? MESSAGE_WANTS_MORE : 0) | (fd >= 0 ? MESSAGE_HAS_FD : 0));
    if (call->failed) {
        text_set_size(call, 0);
        close_fd(&fd);
        return fail_memory(err);
    }
    channel_attach_fd(&link->channel, fd, 0);
    link->deadline_ns = 0;
    enum transfer result;
    while ((result = channel_flush(&link->channel)) == TRANSFER_BLOCKED)
        if (!await(link, POLLOUT, err))
            return false;
    return check_transfer(link, result, err);
}

bool link_next_message(struct link *link, const char **message, struct error *err)
{
    for (*message = NULL; !*message;) {
        if (!channel_next(&link->channel, message, err) ||
            (!*message && !(await(link, POLLIN, err) &&
                            check_transfer(link, channel_receive(&link->channel), err)))) {
            link->is_broken = true;
            return false;
        }
    }
    link->deadline_ns = 0;
    return true;
}

static bool read_reply(struct link *link, const char *message, struct reply *reply,
                       struct error *err)
{
    reply->message = json_parse_object(message, err);
    int64_t n_fds = 0;
    if (!reply->message ||
        !json_get_object(reply->message, "parameters", OPTIONAL, &reply->parameters, err) ||
        !json_get_bool(reply->message, "continues", OPTIONAL, &reply->continues, err) ||
        !json_get_int(reply->message, "fds", OPTIONAL, &n_fds, err)) {
        error_prefix(err, "the daemon's reply: ");
        return false;
    }
    reply->fd = n_fds ? channel_take_fd(&link->channel) : -1;
    return !n_fds || reply->fd >= 0 ||
           fail(err, ERR_LIMIT, "an fd from the daemon was dropped; is this process out of fds?");
}

bool link_receive(struct link *link, struct reply *reply, struct error *err)
{
    const char *message;
    return link_next_message(link, &message, err) && link_parse_reply(link, message, reply, err);
}

bool link_parse_reply(struct link *link, const char *message, struct reply *reply,
                      struct error *err)
{
    reply_fini(reply);
    if (!read_reply(link, message, reply, err)) {
        link->is_broken = true;
        return false;
    }
    const char *name = cJSON_GetStringValue(tree_get(reply->message, "error"));
    if (!name)
        return true;

    /* Our errors have a message. The service's have one field, which names what was wrong. */
    static const char ours[] = OPKILN_INTERFACE ".";
    const char *detail = reply->parameters ? cJSON_GetStringValue(reply->parameters->child) : NULL;
    if (detail && strncmp(name, ours, sizeof ours - 1) == 0)
        return fail(err, status_from_name(name + sizeof ours - 1), "%s", detail);
    return fail(err, ERR_PROTOCOL, "the daemon replied %s (%s)", name, detail ? detail : "");
}

static void pass_credentials(const struct link *link, int is_on)
{
    setsockopt(link->channel.socket, SOL_SOCKET, SO_PASSCRED, &is_on, sizeof is_on);
}

/* A daemon that turns us away says why and hangs up, perhaps before our call has gone. */
static bool call_first(struct link *link, struct reply *reply, struct error *err)
{
    if (!link_send(link, -1, false, err) && !link->is_lost)
        return false;
    link->is_lost = false;
    return link_receive(link, reply, err);
}

/* The daemon's uid is taken from the credentials that Linux attaches to its reply. SO_PEERCRED
 * names whoever called listen(), which under socket activation is systemd, so root would take an
 * unprivileged daemon for its own. */
static bool greet(struct link *link, struct error *err)
{
    opkiln_client *client = link->client;
    struct text *call = link_begin(link, "Hello");
    json_put_string(call, "isa", isas[isa_of_host()].name);
    if (*client->cpu)
        json_put_string(call, "cpu", client->cpu);
    json_put_int(call, "threads", client->n_threads);
    AUTO(reply_fini) struct reply reply = NO_REPLY;
    link->channel.sender.uid = (uid_t)-1;
    pass_credentials(link, true);
    if (!call_first(link, &reply, err))
        return false;
    pass_credentials(link, false);
    link->daemon = link->channel.sender;
    link->is_trusted = link->daemon.uid == geteuid() ||
                       (client->trusts_system && tree_flag(reply.parameters, "system") &&
                        address_is_from_root(&link->address));
    if (link->is_stand_in)
        return true;
    link->is_older = strverscmp(tree_string(reply.parameters, "version"), VERSION) < 0 ||
                     cJSON_GetNumberValue(tree_get(reply.parameters, "abi")) < LAUNCH_ABI;

    pthread_mutex_lock(&client->lock);
    bool ok = generation_follow(&client->generation, reply.fd, &link->address, err);
    link->n_followed = client->generation.n_followed;
    pthread_mutex_unlock(&client->lock);
    if (ok)
        client->must_be_served = !link->is_trusted;
    return ok;
}

/* `mismatch` is why a stand-in is needed, or NULL. */
static bool connect_link(struct link *link, enum link_start start, const char *mismatch,
                         struct error *err)
{
    struct reach *reach = &link->client->reach;
    struct attempt attempt = { &link->interrupt, start != NEVER_START_DAEMON, -1 };
    if (mismatch ? reach_private_daemon(reach, mismatch, &attempt, err)
                 : reach_daemon(reach, &attempt, err)) {
        link->channel.socket = attempt.socket;
        link->address = attempt.address;
        link->daemon = socket_peer(attempt.socket);
        if (greet(link, err))
            return true;
    }
    link->is_lost |= attempt.is_lost;
    link->is_broken = true;
    return false;
}

static bool may_have_stand_in(const struct link *link)
{
    return link->client->reach.may_start && link->is_trusted && !link->is_stand_in;
}

bool link_check_release(const struct link *link, struct error *err)
{
    return !link->is_older || !may_have_stand_in(link) ||
           fail(err, ERR_VERSION,
                "the daemon (pid %d) at %s is older than opkiln " VERSION
                "; `opkiln stop` lets the new one take over",
                link->daemon.pid, link->address.sun_path);
}

bool link_read_generation(struct link *link, uint64_t *generation, struct error *err)
{
    *generation = generation_read(&link->client->generation);
    return link->n_followed == link->client->generation.n_followed ||
           check_transfer(link, TRANSFER_CLOSED, err);
}

static void link_free(struct link *link)
{
    LIST_REMOVE(link, sibling);
    channel_fini(&link->channel);
    free(link->registrations);
    free(link);
}

void links_close_idle(opkiln_client *client)
{
    for (struct link *link = LIST_FIRST(&client->links), *next; link; link = next) {
        next = LIST_NEXT(link, sibling);
        if (!link->is_borrowed)
            link_free(link);
    }
}

void links_disown(opkiln_client *client)
{
    links_close_idle(client);
    /* The rest were borrowed by threads of the parent, which may have been halfway through changing
     * them. Only their sockets are safe to touch. */
    struct link *link;
    LIST_FOREACH(link, &client->links, sibling)
    close_fd(&link->channel.socket);
}

/* An idle link, or a new one that is not yet connected. */
static struct link *borrow(opkiln_client *client, bool is_stand_in)
{
    struct link *link;
    pthread_mutex_lock(&client->lock);
    LIST_FOREACH(link, &client->links, sibling)
    if (!link->is_borrowed && link->is_stand_in == is_stand_in)
        break;
    if (!link) {
        link = calloc(1, sizeof *link);
        if (link) {
            link->client = client;
            link->is_stand_in = is_stand_in;
            channel_init(&link->channel, -1, MAX_REPLY_BYTES);
            LIST_INSERT_HEAD(&client->links, link, sibling);
        }
    }
    if (link) {
        link->is_borrowed = true;
        link->is_committed = false;
    }
    pthread_mutex_unlock(&client->lock);
    return link;
}

static void give_back(struct link *link)
{
    opkiln_client *client = link->client;
    pthread_mutex_lock(&client->lock);
    if (link->is_lost) /* the idle links lead to the same lost daemon */
        links_close_idle(client);
    if (link->is_broken)
        link_free(link);
    else
        link->is_borrowed = false;
    pthread_mutex_unlock(&client->lock);
}

bool with_link(opkiln_client *client, enum link_start start,
               bool (*exchange)(struct link *link, void *context, struct error *err), void *context,
               struct error *err)
{
    AUTO_FREE char *mismatch = NULL;
    for (int n_lost = 0;;) {
        struct link *link = borrow(client, mismatch != NULL);
        if (!link)
            return fail_memory(err);
        interrupt_init(&link->interrupt);
        bool ok = (link->channel.socket >= 0 || connect_link(link, start, mismatch, err)) &&
                  exchange(link, context, err);
        bool may_repeat = link->is_lost && !link->is_committed && ++n_lost < MAX_ATTEMPTS;
        if (!ok && err->code == ERR_VERSION && start == MAY_USE_STAND_IN &&
            may_have_stand_in(link)) {
            mismatch = strdup(err->message);
            may_repeat = mismatch != NULL;
        }
        give_back(link);
        if (ok || !may_repeat)
            return ok;
    }
}
