#include "daemon/server.h"

#include "base/system.h"
#include "daemon/methods/methods.h"
#include "daemon/process/log.h"
#include "daemon/process/systemd.h"
#include "daemon/process/watch.h"

#include <inttypes.h>
#include <malloc.h>

enum { DRAIN_MS = 5000, CROWD = 64, TRIM_DELAY_MS = 200 };

struct server {
    struct service service;
    struct watch watch;
    uv_timer_t watchdog;
    uv_timer_t idle; /* once stopping, it counts the time left for slow clients */
    uv_timer_t trim;
    uv_signal_t signals[2];
    bool is_stopping;
    int64_t most_connections; /* since the heap was last trimmed */
};

static void on_drain_overdue(uv_timer_t *timer)
{
    struct connections *connections = &((struct server *)timer->data)->service.connections;
    if (connections->n_open)
        log_line(LEVEL_WARNING, "giving up on %" PRId64 " connections after %d ms",
                 connections->n_open, DRAIN_MS);
    connections_close_all(connections);
}

static void stop(struct service *service, const char *reason)
{
    struct server *server = CONTAINER_OF(service, struct server, service);
    if (server->is_stopping)
        return;
    server->is_stopping = true;
    listener_stop(&service->listener);
    workers_drain(&service->jit.workers);
    connections_drain(&service->connections);
    uv_timer_start(&server->idle, on_drain_overdue, DRAIN_MS, 0);
    uv_unref((uv_handle_t *)&server->idle);
    log_line(LEVEL_INFO, "stopping, because %s", reason);
    systemd_notify("STOPPING=1");
}

static void on_idle(uv_timer_t *timer)
{
    stop(&((struct server *)timer->data)->service, "it is idle");
}

static void on_signal(uv_signal_t *handle, int signal)
{
    stop(&((struct server *)handle->data)->service, signal == SIGINT ? "of SIGINT" : "of SIGTERM");
}

static void on_lost(struct watch *watch, const char *reason)
{
    stop(&CONTAINER_OF(watch, struct server, watch)->service, reason);
}

static void on_trim(uv_timer_t *timer)
{
    struct server *server = timer->data;
    server->most_connections = server->service.connections.n_open;
    malloc_trim(0);
}

/* Trims the heap when many connections have closed. glibc by itself gives back only the top of its
 * heap, so the 15 KB of each would mostly stay for good. The delay lets the others close too. */
static void trim_after_crowd(struct server *server, int64_t n_open)
{
    server->most_connections = max_i64(server->most_connections, n_open);
    int64_t n_gone = server->most_connections - n_open;
    if (n_gone >= max_i64(CROWD, n_open) && !uv_is_active((uv_handle_t *)&server->trim))
        uv_timer_start(&server->trim, on_trim, TRIM_DELAY_MS, 0);
}

static void on_connection_count(struct connections *connections)
{
    struct server *server = CONTAINER_OF(connections, struct server, service.connections);
    uint64_t idle_exit_ms = server->service.config->idle_exit_ms;
    if (server->is_stopping)
        return;
    trim_after_crowd(server, connections->n_open);
    if (connections->n_open == 0 && idle_exit_ms)
        uv_timer_start(&server->idle, on_idle, idle_exit_ms, 0);
    else
        uv_timer_stop(&server->idle);
}

/* The loop feeds the watchdog, so that systemd notices a loop that is stuck. */
static void feed_watchdog(uv_timer_t *timer)
{
    (void)timer;
    systemd_notify("WATCHDOG=1");
}

static void start_handles(struct server *server)
{
    static const int stop_signals[] = { SIGINT, SIGTERM };
    uv_loop_t *loop = &server->service.loop;
    for (int i = 0; i < COUNT_OF(stop_signals); i++) {
        uv_signal_init(loop, &server->signals[i]);
        uv_signal_start(&server->signals[i], on_signal, stop_signals[i]);
        uv_unref((uv_handle_t *)&server->signals[i]);
        server->signals[i].data = server;
    }
    uv_timer_init(loop, &server->idle);
    server->idle.data = server;
    uv_timer_init(loop, &server->watchdog);
    uv_unref((uv_handle_t *)&server->watchdog);
    uv_timer_init(loop, &server->trim);
    uv_unref((uv_handle_t *)&server->trim);
    server->trim.data = server;
    offload_start_pool(loop);
}

static void close_any(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void server_free(struct server *server)
{
    struct service *service = &server->service;
    sigset_t all; /* the handlers are about to go, and a second SIGTERM should change nothing */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    if (service->jit.disk.store)
        jit_close(&service->jit);
    records_close(&service->records);
    connections_fini(&service->connections);
    uv_walk(&service->loop, close_any, NULL);
    uv_run(&service->loop, UV_RUN_DEFAULT);
    uv_loop_close(&service->loop);
    free(server);
}

struct server *server_new(const struct config *config, struct home *home, struct error *err)
{
    struct server *server = calloc(1, sizeof *server);
    if (!server || uv_loop_init(&server->service.loop) < 0) {
        error_set_errno(err, "create the event loop");
        free(server);
        return NULL;
    }
    struct service *service = &server->service;
    service->config = config;
    service->home = home;
    service->stop = stop;
    service->started_ns = now_ns();
    start_handles(server);
    service->connections = (struct connections){ .loop = &service->loop,
                                                 .config = config,
                                                 .dispatch = methods_dispatch,
                                                 .context = service,
                                                 .on_count = on_connection_count };
    connections_init(&service->connections);

    if (!records_init(&service->records, &service->loop, home, err) ||
        !jit_init(&service->jit, &service->loop, home, err) || !home_listen(home, err)) {
        server_free(server);
        return NULL;
    }
    service->listener = (struct listener){ home, &service->connections };
    listener_start(&service->listener);
    server->watch = (struct watch){ home, on_lost };
    watch_start(&server->watch, &service->loop);
    return server;
}

void server_run(struct server *server)
{
    struct service *service = &server->service;
    const struct config *config = service->config;
    log_line(LEVEL_INFO, "listening at %s%s", config->address.sun_path,
             config->is_system ? ", for all users" : "");
    if (service->records.is_in_memory)
        log_line(LEVEL_WARNING, "serving from memory: %s", service->records.problem.message);
    uv_update_time(&service->loop);
    on_connection_count(&service->connections); /* starts the idle timer */
    uint64_t watchdog_ms = systemd_watchdog_ms();
    if (watchdog_ms)
        uv_timer_start(&server->watchdog, feed_watchdog, 0, watchdog_ms / 3 + 1);
    systemd_notify("READY=1");
    uv_run(&service->loop, UV_RUN_DEFAULT);
    server_free(server);
}
