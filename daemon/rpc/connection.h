/* One client's socket. Loop thread.
 *
 * Calls are taken one at a time, which keeps replies in order. While one waits, or while the client
 * is not reading its replies, no more is read from it. */
#pragma once

#include "daemon/rpc/buffers.h"
#include "daemon/rpc/call.h"
#include "daemon/rpc/sets.h"
#include "daemon/server.h"
#include "proto/channel.h"

struct connection {
    struct server *server;
    struct user *user;
    pid_t pid;
    LIST_ENTRY(connection) link;
    uv_poll_t poll;
    int events;
    struct channel channel;
    struct call call;
    struct turn turn;
    int64_t n_calls;

    struct buffers buffers;
    struct sets sets;
    struct target target;
    int n_threads;

    /* What its user is charged for the channel. */
    int64_t n_queued_bytes;
    int64_t n_queued_fds;
    int64_t n_unread_fds; /* sent, and perhaps still in the socket */
    bool has_refused_fd;  /* for the quota */

    bool is_advancing;
    bool has_sent_all; /* the client shut its side, and may still be reading */
    bool is_handle_closed;
    atomic_bool is_closed; /* kernel threads read this, to give up early */
};

/* Takes over the socket, unless it fails. */
bool connection_start(struct server *server, int socket, struct user *user, pid_t pid,
                      struct error *err);

/* Does whatever has become possible: more calls, sending, closing, or freeing the connection. */
void connection_advance(struct connection *connection);

/* The calls that the client has sent are answered, and then the connection closes. Any other fails
 * as it is being sent, so the client knows that it has not run. */
void connection_drain(struct connection *connection);

/* The connection is freed later, when any call under way has ended. The socket stays open until
 * then, so a client that sees it close knows that no kernel is still writing. */
void connection_close(struct connection *connection);
