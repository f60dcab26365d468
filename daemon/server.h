/* The daemon's state and its life: starting, idling and stopping. Loop thread. */
#pragma once

#include "daemon/kernels/jit.h"
#include "daemon/process/home.h"
#include "daemon/records.h"
#include "daemon/rpc/listener.h"
#include "daemon/rpc/unread_fds.h"

struct server {
    uv_loop_t loop;
    const struct config *config;
    struct home *home;
    struct records records;
    struct jit jit;

    struct listener listener;
    struct turns turns;
    uv_timer_t watchdog;
    uv_timer_t idle; /* once stopping, the time left for slow clients */
    uv_timer_t trim;
    uv_signal_t signals[2];
    bool is_stopping;

    struct users users;
    struct unread_fds unread_fds;
    LIST_HEAD(, connection) connections;
    int64_t n_connections;
    int64_t most_connections; /* since the heap was last trimmed */
    int64_t n_calls;
    int64_t n_runs;
    int64_t started_ns;
    /* From a call's being read to its reply's being written. */
    struct histogram run_times;
    struct histogram image_times;
    struct histogram other_times;
};

/* Opens the registry and the cache, and listens. NULL on failure. */
struct server *server_new(const struct config *config, struct home *home, struct error *err);

/* Serves until stopped, then frees the server. */
void server_run(struct server *server);

/* Stops listening, and exits the loop when the calls that clients have sent are answered. `reason`
 * is for the log. */
void server_stop(struct server *server, const char *reason);

/* Takes 1 for a connection that opens, and -1 for one that closes. */
void server_count_connection(struct server *server, int change);

/* A listing holds one state of the registry, and with it every later change in the log. So a change
 * ends those that have long been unread. */
void server_end_stalled_listings(struct server *server);
