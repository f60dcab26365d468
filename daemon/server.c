#include "daemon/server.h"

#include "base/system.h"
#include "daemon/process/log.h"
#include "daemon/process/systemd.h"
#include "daemon/rpc/connection.h"

#include <inttypes.h>
#include <malloc.h>

enum { DRAIN_MS = 5000, CROWD = 64, TRIM_DELAY_MS = 200 };

static void on_idle(uv_timer_t *timer)
{
    server_stop(timer->data, "it is idle");
}

static void on_trim(uv_timer_t *timer)
{
    struct server *server = timer->data;
    server->most_connections = server->n_connections;
    malloc_trim(0);
}

/* glibc gives back only the top of its heap, so the 15 KB of each connection would mostly stay for
 * good. The delay lets the rest of the crowd leave too. */
static void trim_after_crowd(struct server *server)
{
    server->most_connections = max_i64(server->most_connections, server->n_connections);
    int64_t n_gone = server->most_connections - server->n_connections;
    if (n_gone >= max_i64(CROWD, server->n_connections) &&
        !uv_is_active((uv_handle_t *)&server->trim))
        uv_timer_start(&server->trim, on_trim, TRIM_DELAY_MS, 0);
}

void server_count_connection(struct server *server, int change)
{
    server->n_connections += change;
    if (server->is_stopping)
        return;
    trim_after_crowd(server);
    if (server->n_connections == 0 && server->config->idle_exit_ms)
        uv_timer_start(&server->idle, on_idle, server->config->idle_exit_ms, 0);
    else
        uv_timer_stop(&server->idle);
}

void server_end_stalled_listings(struct server *server)
{
    struct connection *connection;
    LIST_FOREACH(connection, &server->connections, link)
    call_end_if_stalled(&connection->call, server->config->stall_timeout_ms);
}

static void on_drain_overdue(uv_timer_t *timer)
{
    struct server *server = timer->data;
    if (server->n_connections)
        log_line(LEVEL_WARNING, "giving up on %" PRId64 " connections after %d ms",
                 server->n_connections, DRAIN_MS);
    while (!LIST_EMPTY(&server->connections))
        connection_close(LIST_FIRST(&server->connections));
}

void server_stop(struct server *server, const char *reason)
{
    if (server->is_stopping)
        return;
    server->is_stopping = true;
    listener_stop(&server->listener);
    workers_drain(&server->jit.workers);
    struct connection *connection;
    LIST_FOREACH(connection, &server->connections, link)
    connection_drain(connection);
    uv_timer_start(&server->idle, on_drain_overdue, DRAIN_MS, 0);
    uv_unref((uv_handle_t *)&server->idle);
    log_line(LEVEL_INFO, "stopping, because %s", reason);
    systemd_notify("STOPPING=1");
}

static void on_signal(uv_signal_t *handle, int signal)
{
    server_stop(handle->data, signal == SIGINT ? "of SIGINT" : "of SIGTERM");
}

/* From the loop, so that it vouches for the thread that every call needs. */
static void feed_watchdog(uv_timer_t *timer)
{
    (void)timer;
    systemd_notify("WATCHDOG=1");
}

static void start_handles(struct server *server)
{
    static const int stop_signals[] = { SIGINT, SIGTERM };
    for (int i = 0; i < COUNT_OF(stop_signals); i++) {
        uv_signal_init(&server->loop, &server->signals[i]);
        uv_signal_start(&server->signals[i], on_signal, stop_signals[i]);
        uv_unref((uv_handle_t *)&server->signals[i]);
        server->signals[i].data = server;
    }
    uv_timer_init(&server->loop, &server->idle);
    server->idle.data = server;
    uv_timer_init(&server->loop, &server->watchdog);
    uv_unref((uv_handle_t *)&server->watchdog);
    uv_timer_init(&server->loop, &server->trim);
    uv_unref((uv_handle_t *)&server->trim);
    server->trim.data = server;
    turns_init(&server->turns, &server->loop);
    unread_fds_init(&server->unread_fds, &server->loop);
    offload_start_pool(&server->loop);
}

static void close_any(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void server_free(struct server *server)
{
    sigset_t all; /* the handlers are about to go, and a second SIGTERM should change nothing */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    if (server->jit.disk.store)
        jit_close(&server->jit);
    records_close(&server->records);
    unread_fds_fini(&server->unread_fds);
    uv_walk(&server->loop, close_any, NULL);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    uv_loop_close(&server->loop);
    users_fini(&server->users);
    free(server);
}

struct server *server_new(const struct config *config, struct home *home, struct error *err)
{
    struct server *server = calloc(1, sizeof *server);
    if (!server || uv_loop_init(&server->loop) < 0) {
        error_set_errno(err, "create the event loop");
        free(server);
        return NULL;
    }
    server->config = config;
    server->home = home;
    server->started_ns = now_ns();
    start_handles(server);

    if (!records_init(&server->records, &server->loop, home, err) ||
        !jit_init(&server->jit, &server->loop, home, err) || !home_listen(home, err)) {
        server_free(server);
        return NULL;
    }
    listener_start(&server->listener, server);
    return server;
}

void server_run(struct server *server)
{
    const struct config *config = server->config;
    log_line(LEVEL_INFO, "listening at %s%s", config->address.sun_path,
             config->is_system ? ", for all users" : "");
    if (server->records.is_in_memory)
        log_line(LEVEL_WARNING, "serving from memory: %s", server->records.problem.message);
    uv_update_time(&server->loop);
    server_count_connection(server, 0);
    uint64_t watchdog_ms = systemd_watchdog_ms();
    if (watchdog_ms)
        uv_timer_start(&server->watchdog, feed_watchdog, 0, watchdog_ms / 3 + 1);
    systemd_notify("READY=1");
    uv_run(&server->loop, UV_RUN_DEFAULT);
    server_free(server);
}
