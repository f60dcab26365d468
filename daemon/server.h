/* The daemon's state and its life: accepting, idling and stopping. Loop thread. */
#pragma once

#include "daemon/catalog.h"
#include "daemon/home.h"
#include "daemon/jit.h"

struct server {
    uv_loop_t loop;
    const struct config *config;
    struct home *home;
    struct catalog catalog;
    struct jit jit;

    uv_poll_t listener;
    uv_timer_t accept_retry;
    uv_timer_t idle; /* once stopping, the time left for slow clients */
    uv_signal_t signals[2];
    bool is_stopping;

    LIST_HEAD(, connection) connections;
    int64_t n_connections;
    int64_t n_calls;
    int64_t n_runs;
    int64_t started_ns;
};

/* Opens the registry and the cache, and listens. NULL on failure. */
struct server *server_new(const struct config *config, struct home *home, struct error *err);

/* Serves until stopped, then frees the server. */
void server_run(struct server *server);

/* Stops listening, and exits the loop when the calls under way have been answered. */
void server_stop(struct server *server);

void server_connection_closed(struct server *server);
