/* The public functions that pass the daemon's answers on as JSON, and stopping it. */
#include "clients/c/query.h"

#include "clients/c/convert.h"
#include "clients/c/link.h"
#include "clients/c/served.h"
#include "proto/message.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>

struct query {
    const char *method;
    const char *members;           /* of the parameters, without their braces */
    const struct request *request; /* or this, for Explain and Warm */
    opkiln_reply_fn *on_reply;
    void *context;
    const int *fd; /* to send with the call, or NULL */
};

/* Passes the daemon's own text on where it can. To parse a listing and print it again would take
 * most of its time, and would round its numbers. */
static bool receive_parameters(struct link *link, struct text *json, bool *continues,
                               struct error *err)
{
    const char *message;
    if (!link_next_message(link, &message, err))
        return false;
    size_t start, length = message_find_parameters(message, &start, continues);
    if (length) {
        text_add_bytes(json, message + start, length);
    } else {
        AUTO(reply_fini) struct reply reply = NO_REPLY;
        if (!link_parse_reply(link, message, &reply, err))
            return false;
        *continues = reply.continues;
        json_put_tree(json, NULL,
                      reply.parameters ? reply.parameters : &(cJSON){ .type = cJSON_Object });
    }
    link->is_broken |= json->failed; /* more replies may be on their way */
    return !json->failed || fail_memory(err);
}

static bool ask(struct link *link, void *context, struct error *err)
{
    const struct query *query = context;
    if (!query->request)
        text_add(link_begin(link, query->method), query->members);
    else if (!served_begin_description(link, query->method, query->request, err))
        return false;
    int fd = query->fd ? fcntl(*query->fd, F_DUPFD_CLOEXEC, 0) : -1; /* we may be called again */
    if (query->fd && fd < 0)
        return fail_errno(err, "send an fd");
    if (!link_send(link, fd, true, err))
        return false;
    /* A removal must not be sent again to a new daemon, which would say that the operator is
     * unknown. An import may be, since a second one changes nothing. */
    link->is_committed = strcmp(query->method, "RemoveOps") == 0;

    for (bool continues = true; continues;) {
        AUTO_TEXT struct text json = { 0 };
        if (!receive_parameters(link, &json, &continues, err))
            return false;
        link->is_committed = true;
        if (query->on_reply)
            query->on_reply(query->context, json.data);
    }
    return true;
}

bool query_daemon(opkiln_client *client, const char *method, const struct text *members, int fd,
                  opkiln_reply_fn *on_reply, void *context, struct error *err)
{
    struct query query = { method,  text_string(members), NULL, on_reply,
                           context, fd < 0 ? NULL : &fd };
    return require(client, err) && (!members->failed || fail_memory(err)) &&
           with_link(client, MAY_START_DAEMON, ask, &query, err);
}

static bool call_method(opkiln_client *client, struct query *query, const char *parameters,
                        struct error *err)
{
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    if (query->method[strspn(query->method, letters)])
        return fail(err, ERR_ARGUMENT, "'%.64s' is not a method's name", query->method);
    AUTO_JSON cJSON *checked = json_parse_object(parameters, err);
    if (!checked) {
        error_prefix(err, "the parameters: ");
        return false;
    }
    /* The caller's own text is sent, since printing the tree would round large numbers. */
    const char *first = strchr(parameters, '{') + 1;
    AUTO_FREE char *members = strndup(first, (size_t)(strrchr(parameters, '}') - first));
    query->members = members;
    return (members || fail_memory(err)) && with_link(client, MAY_START_DAEMON, ask, query, err);
}

opkiln_status opkiln_call(opkiln_client *client, const char *method, const char *parameters,
                          opkiln_reply_fn *on_reply, void *context)
{
    struct error err;
    struct query query = { .method = method, .on_reply = on_reply, .context = context };
    return outcome(require(client, &err) && require(method, &err) &&
                       call_method(client, &query, parameters ? parameters : "{}", &err),
                   &err);
}

static opkiln_status describe(opkiln_client *client, const char *method,
                              const opkiln_request *request, opkiln_reply_fn *on_reply,
                              void *context)
{
    struct error err;
    AUTO(checked_fini) struct checked checked;
    struct query query = { method, NULL, &checked.request, on_reply, context };
    return outcome(convert_request(client, request, NEEDS_TARGET, &checked, &err) &&
                       with_link(client, MAY_START_DAEMON, ask, &query, &err),
                   &err);
}

opkiln_status opkiln_explain(opkiln_client *client, const opkiln_request *request,
                             opkiln_reply_fn *on_reply, void *context)
{
    return describe(client, "Explain", request, on_reply, context);
}

opkiln_status opkiln_warm(opkiln_client *client, const opkiln_request *request,
                          opkiln_reply_fn *on_reply, void *context)
{
    return describe(client, "Warm", request, on_reply, context);
}

static bool stop_daemon(struct link *link, void *context, struct error *err)
{
    (void)context;
    /* The pidfd is opened first, while the pid is certainly the daemon's. That fails across pid
     * namespaces, and then a daemon that is started too soon waits for this one's locks. */
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, link->daemon.pid, 0);
    AUTO(reply_fini) struct reply reply = NO_REPLY;
    link_begin(link, "Stop");
    if (!link_call(link, &reply, err))
        return false;
    link->is_broken = link->is_lost = link->is_committed = true;

    int timeout_ms = link->client->timeout_ms;
    struct pollfd exited = { .fd = process, .events = POLLIN };
    return process < 0 || TEMP_FAILURE_RETRY(poll(&exited, 1, timeout_ms)) > 0 ||
           fail(err, ERR_TIMEOUT, "the daemon (pid %d) did not exit within %d ms", link->daemon.pid,
                timeout_ms);
}

opkiln_status opkiln_stop(opkiln_client *client)
{
    struct error err;
    return outcome(require(client, &err) &&
                       with_link(client, NEVER_START_DAEMON, stop_daemon, NULL, &err),
                   &err);
}
