#include "clients/c/link.h"

#include "base/system.h"
#include "clients/c/autostart.h"
#include "proto/interface.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* The daemon ends a run at its deadline, and should get the time to say so. */
enum { GRACE_MS = 500, MAX_ATTEMPTS = 3 };

void reply_fini(struct reply *reply)
{
    cJSON_Delete(reply->message);
    close_fd(&reply->fd);
    *reply = (struct reply)NO_REPLY;
}

static int patience_ms(const opkiln_client *client)
{
    return (int)min_i64((int64_t)client->timeout_ms + GRACE_MS, INT_MAX);
}

/* Repeats a transfer that signals interrupt, but not for ever. */
static bool transfer(struct link *link, enum transfer (*step)(struct channel *), struct error *err)
{
    const opkiln_client *client = link->client;
    int64_t deadline_ns = now_ns() + patience_ms(client) * INT64_C(1000000);
    enum transfer result;
    do
        result = step(&link->channel);
    while (result == TRANSFER_BLOCKED && errno == EINTR && now_ns() < deadline_ns);
    if (result == TRANSFER_DONE)
        return true;

    link->is_broken = true;
    link->is_lost = result == TRANSFER_CLOSED;
    if (link->is_lost)
        return fail(err, ERR_UNAVAILABLE, "the daemon (pid %d) at %s closed the connection",
                    link->daemon.pid, client->address.sun_path);
    return fail(err, ERR_TIMEOUT, "the daemon (pid %d) did not answer within %d ms",
                link->daemon.pid, client->timeout_ms);
}

struct text *link_begin(struct link *link, const char *method)
{
    struct text *call = &link->channel.out;
    text_set_size(call, 0);
    text_add(call, "{\"method\":\"" OPKILN_INTERFACE ".");
    text_add(call, method);
    text_add(call, "\",\"parameters\":{");
    return call;
}

bool link_send(struct link *link, int fd, bool wants_more, struct error *err)
{
    struct text *call = &link->channel.out;
    json_end(call, '}');
    if (wants_more)
        json_put_bool(call, "more", true);
    if (fd >= 0)
        json_put_int(call, "fds", 1);
    text_add_bytes(call, "}", sizeof "}");
    if (call->failed) {
        close_fd(&fd);
        return fail_memory(err);
    }
    channel_attach_fd(&link->channel, fd, 0);
    return transfer(link, channel_flush, err);
}

bool link_next_message(struct link *link, const char **message, struct error *err)
{
    for (*message = NULL; !*message;) {
        if (!channel_next(&link->channel, message, err) ||
            (!*message && !transfer(link, channel_receive, err))) {
            link->is_broken = true;
            return false;
        }
    }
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
    const char *name = cJSON_GetStringValue(json_field(reply->message, "error"));
    if (!name)
        return true;

    /* Our errors have a message. The service's have one field, which names what was wrong. */
    static const char ours[] = OPKILN_INTERFACE ".";
    const char *detail = reply->parameters ? cJSON_GetStringValue(reply->parameters->child) : NULL;
    if (detail && strncmp(name, ours, sizeof ours - 1) == 0)
        return fail(err, status_from_name(name + sizeof ours - 1), "%s", detail);
    return fail(err, ERR_PROTOCOL, "the daemon replied %s (%s)", name, detail ? detail : "");
}

static bool connect_socket(const opkiln_client *client, enum link_start start, int *fd,
                           struct error *err)
{
    const struct sockaddr_un *address = &client->address;
    if (!address_check_folder(address, err))
        return false;
    *fd = address_connect(address, patience_ms(client));
    bool is_absent = *fd < 0 && (errno == ENOENT || errno == ECONNREFUSED);
    if (is_absent && (start == NEVER_START_DAEMON || !client->may_autostart))
        return fail(err, ERR_UNAVAILABLE, "no daemon is listening at %s", address->sun_path);
    if (is_absent) {
        if (!autostart(address, client->timeout_ms, err) || !address_check_folder(address, err))
            return false;
        *fd = address_connect(address, patience_ms(client));
    }
    if (*fd >= 0)
        return true;
    error_set_errno(err, "connect to %s", address->sun_path);
    if (err->code == ERR_SYSTEM)
        err->code = ERR_UNAVAILABLE;
    return false;
}

/* Over the old page, which other threads may be reading, and so only when the file is another. */
static bool map_generation(opkiln_client *client, int fd)
{
    struct stat file;
    if (fstat(fd, &file) < 0 || file.st_size < (off_t)sizeof(uint64_t))
        return false;
    pthread_mutex_lock(&client->lock);
    bool ok =
        (client->generation_device == file.st_dev && client->generation_inode == file.st_ino) ||
        mmap((void *)client->generation, sizeof(uint64_t), PROT_READ, MAP_SHARED | MAP_FIXED, fd,
             0) != MAP_FAILED;
    if (ok) {
        client->generation_device = file.st_dev;
        client->generation_inode = file.st_ino;
    }
    pthread_mutex_unlock(&client->lock);
    return ok;
}

static bool greet(struct link *link, struct error *err)
{
    opkiln_client *client = link->client;
    struct text *call = link_begin(link, "Hello");
    json_put_string(call, "isa", isas[isa_of_host()].name);
    if (*client->cpu)
        json_put_string(call, "cpu", client->cpu);
    json_put_int(call, "threads", client->n_threads);
    AUTO(reply_fini) struct reply reply = NO_REPLY;
    if (!link_call(link, &reply, err))
        return false;

    if (!map_generation(client, reply.fd))
        return fail(err, ERR_PROTOCOL, "the daemon's generation counter cannot be mapped");
    client->must_be_served = link->daemon.uid != geteuid();
    return true;
}

static bool connect_link(struct link *link, enum link_start start, struct error *err)
{
    int fd = -1;
    if (connect_socket(link->client, start, &fd, err)) {
        link->channel.socket = fd;
        link->daemon = socket_peer(fd);
        if (greet(link, err))
            return true;
    }
    link->is_broken = true;
    return false;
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
    /* Their threads may have been halfway through anything, so only the sockets are safe to touch.
     */
    struct link *link;
    LIST_FOREACH(link, &client->links, sibling)
    close_fd(&link->channel.socket);
}

/* An idle link, or a new one that is not yet connected. */
static struct link *borrow(opkiln_client *client)
{
    struct link *link;
    pthread_mutex_lock(&client->lock);
    LIST_FOREACH(link, &client->links, sibling)
    if (!link->is_borrowed)
        break;
    if (!link) {
        link = calloc(1, sizeof *link);
        if (link) {
            link->client = client;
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
    if (link->is_lost) /* they lead to the same daemon */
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
    for (int attempt = 1;; attempt++) {
        struct link *link = borrow(client);
        if (!link)
            return fail_memory(err);
        bool ok = (link->channel.socket >= 0 || connect_link(link, start, err)) &&
                  exchange(link, context, err);
        bool may_repeat = link->is_lost && !link->is_committed && attempt < MAX_ATTEMPTS;
        give_back(link);
        if (ok || !may_repeat)
            return ok;
    }
}
