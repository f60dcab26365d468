/* One client's socket. Loop thread.
 *
 * Calls are taken one at a time, which keeps replies in order. While one waits, or while the client
 * is not reading its replies, no more is read from it. */
#pragma once

#include "daemon/buffers.h"
#include "daemon/call.h"
#include "daemon/server.h"
#include "daemon/sets.h"
#include "proto/channel.h"

struct connection {
    struct server *server;
    LIST_ENTRY(connection) link;
    uv_poll_t poll;
    int events;
    struct channel channel;
    struct call call;

    struct buffers buffers;
    struct sets sets;
    struct target target;
    int n_threads;

    bool is_advancing;
    bool has_sent_all; /* the client shut its side, and may still be reading */
    bool is_handle_closed;
    atomic_bool is_closed; /* kernel threads read this, to give up early */
};

/* Takes over the socket, even on failure. */
bool connection_start(struct server *server, int socket);

/* Does whatever has become possible: more calls, sending, closing, or freeing the connection. */
void connection_advance(struct connection *connection);

/* The connection is freed later, when any call under way has ended. */
void connection_close(struct connection *connection);
