/* The open connections: reading their messages, starting their calls and sending the replies. Loop
 * thread.
 *
 * A connection takes one call at a time, which keeps its replies in order. Nothing more is read
 * from a client while its call is under way, or while it leaves its replies unread. When a client
 * has gone, the `oneway` calls that it sent are still made. */
#pragma once

#include "daemon/process/histogram.h"
#include "daemon/rpc/call.h"
#include "daemon/rpc/unread_fds.h"

struct connections {
    /* The owner sets these five before connections_init(), and zeroes the rest. */
    uv_loop_t *loop;
    const struct config *config;
    /* Runs the method of that name. call.h states what a method owes its call. */
    bool (*dispatch)(struct call *call, const char *method, struct error *err);
    void *context;                                     /* each connection gets this */
    void (*on_count)(struct connections *connections); /* `n_open` has changed */

    LIST_HEAD(, connection) open;
    int64_t n_open;
    int64_t n_calls;
    struct histogram call_times; /* of the calls whose method has no histogram of its own */
    struct users users;
    struct turns turns;
    struct unread_fds unread_fds;
};

void connections_init(struct connections *connections);

/* Call it once the loop has stopped, when no connection is left. */
void connections_fini(struct connections *connections);

/* Opens a connection, which takes over the socket unless this fails. */
bool connections_add(struct connections *connections, int socket, struct user *user, pid_t pid,
                     struct error *err);

/* Each connection answers the calls that its client has sent, and then closes. A later call fails
 * as it is being sent, so the client knows that it has not run. */
void connections_drain(struct connections *connections);

/* A connection is freed later, when any call under way has ended. Its socket stays open until
 * then, so a client that sees it close knows that no kernel is still writing. */
void connections_close_all(struct connections *connections);

/* Ends the listings that have been left unread for longer than the stall time-out. Call it after a
 * change to the registry: while a listing is open, SQLite must keep every later change in its
 * write-ahead log. */
void connections_end_stalled_listings(struct connections *connections);
