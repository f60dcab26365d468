/* One Varlink call, from its message to its last reply. Loop thread.
 *
 * A method either returns false with an error, or sees to it that call_finish() or call_fail() is
 * called, then or later. After that it must not touch the call, whose connection may be gone. */
#pragma once

#include "daemon/process/histogram.h"
#include "daemon/records.h"
#include "daemon/rpc/connection.h"
#include "proto/message.h"
#include "json/read.h"
#include "json/write.h"

/* A listing, between two of its pages. */
struct pager {
    /* Called once: when the page has gone, or with the error that must end the listing. It may not
     * end the call before it returns. */
    void (*resume)(struct pager *pager, const struct error *err);
    int64_t paused_ns;
};

struct call {
    struct connection *connection;
    bool is_active;
    cJSON *message;
    const cJSON *parameters; /* NULL when there are none */
    bool is_oneway;
    bool wants_more;
    /* The record of the operator that the call names, or NULL; released when the call ends. */
    struct held_record *record;
    int fd;          /* sent with the call, or -1; closed when it ends */
    size_t reply_at; /* in the channel's output */
    struct pager *pager;
    int64_t started_ns;
    struct histogram *times; /* where its duration goes, or NULL */
};

/* Reads the message's envelope, and sets `method` to a name that lasts as long as the call. The
 * call is under way even if this fails, and then needs call_fail(). */
bool call_start(struct call *call, const char *message, const char **method, struct error *err);

/* Answers a message that could not even be read. */
void call_refuse(struct call *call, bool is_oneway, const struct error *err);

/* Whether its client went without waiting for the reply that it asked for. Any thread. */
static inline bool call_is_abandoned(const struct call *call)
{
    return call->connection->is_gone && !call->is_oneway;
}

/* Opens a reply. Write its parameters to the text, and close it before returning to the loop, with
 * call_finish(), call_finish_with_fd() or call_continue(). A reply that memory or a quota does not
 * allow becomes an error. */
struct text *call_reply(struct call *call);
void call_finish(struct call *call);

/* Takes over the fd. `flags` are those of message_end(). */
void call_finish_with_fd(struct call *call, int fd, unsigned flags);

/* Closes a reply that another will follow, for a caller that `wants_more`. A listing gives a pager,
 * so that it goes no faster than its reader; otherwise `pager` is NULL. */
void call_continue(struct call *call, struct pager *pager);

/* Resumes a listing that waits between pages. The connection calls this once it has sent everything
 * or has closed. */
void call_resume(struct call *call);

/* Ends a listing with an error, if its last page has been left unread for so long. */
void call_end_if_stalled(struct call *call, uint64_t timeout_ms);

/* Opens an error, to which more fields may be added before call_finish(). */
struct text *call_error(struct call *call, const struct error *err);
void call_fail(struct call *call, const struct error *err);

/* One of org.varlink.service's errors, which have one field. */
void call_fail_service(struct call *call, const char *error, const char *field, const char *value);
