/* What the daemon holds for one client's socket, as far as a call needs it. connections.h opens,
 * drives and frees it. Loop thread. */
#pragma once

#include "daemon/rpc/buffers.h"
#include "daemon/rpc/sets.h"
#include "daemon/sched/user.h"
#include "kernel/target.h"
#include "proto/channel.h"

#include <stdatomic.h>

struct connection {
    /* A call invokes this when it ends or has queued a page. It sends what it can, starts the next
     * call, and may free the connection. */
    void (*advance)(struct connection *connection);
    void *context; /* the methods' shared state, which rpc/ never reads */
    LIST_ENTRY(connection) link;
    struct user *user;
    pid_t pid;
    struct channel channel;
    int64_t n_calls;

    struct buffers buffers;
    struct sets sets;
    struct target target;
    int n_threads;

    int64_t n_unread_fds; /* sent, and perhaps still in the socket; charged to the user */
    bool has_refused_fd;  /* an fd came that the user's quota had no room for */
    atomic_bool
        is_gone; /* no reply can reach the client; other threads read this, to give up early */
};
