/* Accepts connections, and tells a client that is turned away why. Loop thread. */
#pragma once

#include "daemon/process/home.h"
#include "daemon/rpc/connections.h"

struct listener {
    /* The owner sets these two before listener_start(), and zeroes the rest. */
    struct home *home;               /* which is listening already */
    struct connections *connections; /* where accepted sockets go */

    uv_poll_t poll;
    uv_timer_t retry;
    int64_t n_refused;
};

void listener_start(struct listener *listener);
void listener_stop(struct listener *listener);
