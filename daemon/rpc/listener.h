/* Accepts connections, and tells a client that is turned away why. Loop thread. */
#pragma once

#include <stdbool.h>
#include <uv.h>

struct listener {
    struct server *server;
    uv_poll_t poll;
    uv_timer_t retry;
    uv_fs_event_t watch; /* of the socket's file */
    int64_t n_refused;
};

/* On the socket that the server's home is listening at. */
void listener_start(struct listener *listener, struct server *server);
void listener_stop(struct listener *listener);
