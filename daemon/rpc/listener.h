/* Accepts connections, and tells a client that is turned away why. Loop thread. */
#pragma once

#include "daemon/process/home.h"
#include "daemon/rpc/connections.h"

struct listener {
    /* The owner sets these three before listener_start(), and zeroes the rest. */
    struct home *home;               /* which is listening already */
    struct connections *connections; /* where accepted sockets go */
    /* Called when the socket's file has been removed or replaced, so no client can connect. */
    void (*on_unreachable)(struct listener *listener);

    uv_poll_t poll;
    uv_timer_t retry;
    uv_fs_event_t watch; /* of the socket's file */
    int64_t n_refused;
};

void listener_start(struct listener *listener);
void listener_stop(struct listener *listener);
