#include "daemon/server.h"

#include "base/system.h"
#include "daemon/connection.h"
#include "daemon/log.h"

enum { ACCEPT_RETRY_MS = 100, DRAIN_MS = 5000 };

static void on_listener(uv_poll_t *listener, int status, int events);

static void on_idle(uv_timer_t *timer)
{
    server_stop(timer->data);
}

static void watch_for_idleness(struct server *server)
{
    if (server->n_connections == 0 && server->config->idle_exit_ms)
        uv_timer_start(&server->idle, on_idle, server->config->idle_exit_ms, 0);
    else
        uv_timer_stop(&server->idle);
}

void server_connection_closed(struct server *server)
{
    server->n_connections--;
    if (!server->is_stopping)
        watch_for_idleness(server);
}

static void resume_accepting(uv_timer_t *timer)
{
    struct server *server = timer->data;
    uv_poll_start(&server->listener, UV_READABLE, on_listener);
}

static void on_listener(uv_poll_t *listener, int status, int events)
{
    (void)status, (void)events;
    struct server *server = listener->data;
    AUTO_CLOSE int fd = accept4(server->home->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        /* Out of fds, the listener stays readable, and polling it would be a busy loop. */
        if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
            uv_poll_stop(listener);
            uv_timer_start(&server->accept_retry, resume_accepting, ACCEPT_RETRY_MS, 0);
        }
        return;
    }
    uid_t uid = socket_peer(fd).uid;
    if (uid != geteuid() && uid != 0) {
        log_line("refused a connection from uid %u", uid);
    } else if (connection_start(server, take_fd(&fd))) {
        server->n_connections++;
        watch_for_idleness(server);
    }
}

static void on_drain_overdue(uv_timer_t *timer)
{
    struct server *server = timer->data;
    while (!LIST_EMPTY(&server->connections))
        connection_close(LIST_FIRST(&server->connections));
}

void server_stop(struct server *server)
{
    if (server->is_stopping)
        return;
    server->is_stopping = true;
    uv_close((uv_handle_t *)&server->listener, NULL);
    uv_timer_stop(&server->accept_retry);
    home_stop_listening(server->home);
    workers_drain(&server->jit.workers);

    uv_timer_start(&server->idle, on_drain_overdue, DRAIN_MS, 0);
    uv_unref((uv_handle_t *)&server->idle);
    for (struct connection *at = LIST_FIRST(&server->connections), *next; at; at = next) {
        next = LIST_NEXT(at, link);
        connection_advance(at);
    }
}

static void on_signal(uv_signal_t *handle, int signal)
{
    (void)signal;
    server_stop(handle->data);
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
    uv_timer_init(&server->loop, &server->accept_retry);
    server->idle.data = server->accept_retry.data = server->listener.data = server;
    watch_for_idleness(server);
}

static void close_any(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void server_free(struct server *server)
{
    if (server->jit.disk.store)
        jit_close(&server->jit);
    catalog_close(&server->catalog);
    uv_walk(&server->loop, close_any, NULL);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    uv_loop_close(&server->loop);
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

    /* The registry may have changed while no daemon ran, as it does in an upgrade. */
    if (!catalog_init(&server->catalog, &server->loop, home, err) ||
        !home_raise_generation(home, err) ||
        !jit_init(&server->jit, &server->loop, config, home_path(home, "cache.db").chars, err) ||
        !home_listen(home, err)) {
        server_free(server);
        return NULL;
    }
    uv_poll_init(&server->loop, &server->listener, home->listener);
    uv_poll_start(&server->listener, UV_READABLE, on_listener);
    return server;
}

void server_run(struct server *server)
{
    uv_run(&server->loop, UV_RUN_DEFAULT);
    server_free(server);
}
