#include "daemon/rpc/listener.h"

#include "daemon/process/log.h"
#include "proto/message.h"

#include <inttypes.h>
#include <sys/resource.h>

enum { RETRY_MS = 100 };

/* New connections may not take the last fds. The open ones need those for images, workers and the
 * databases. */
enum { RESERVED_FDS = 32 };

static void on_readable(uv_poll_t *poll, int status, int events);

/* A new fd is the lowest that is free, so all below it are in use. */
static bool check_spare_fds(int fd, struct error *err)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) < 0 || (rlim_t)fd + RESERVED_FDS < limit.rlim_cur ||
           fail(err, ERR_LIMIT,
                "the daemon has reached its limit of %ju open files, and takes no more connections",
                (uintmax_t)limit.rlim_cur);
}

/* Sends the error at once. The client reads it as the reply to its first call. */
static void refuse(int socket, const struct error *err)
{
    AUTO_TEXT struct text reply = { 0 };
    message_begin_failure(&reply, err);
    message_end(&reply, 0);
    if (!reply.failed)
        send(socket, reply.data, reply.size, MSG_NOSIGNAL);
}

static void resume(uv_timer_t *timer)
{
    struct listener *listener = timer->data;
    uv_poll_start(&listener->poll, UV_READABLE, on_readable);
}

/* When the daemon is out of fds, the socket stays readable, and polling it would be a busy loop. */
static void pause_accepting(struct listener *listener)
{
    struct error err;
    error_set_errno(&err, "accept a connection");
    log_line(LEVEL_WARNING, "%s", err.message);
    uv_poll_stop(&listener->poll);
    uv_timer_start(&listener->retry, resume, RETRY_MS, 0);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct listener *listener = poll->data;
    struct connections *connections = listener->connections;
    AUTO_CLOSE int fd = accept4(listener->home->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
            pause_accepting(listener);
        return;
    }
    struct error err;
    struct ucred peer = socket_peer(fd);
    struct user *user = check_spare_fds(fd, &err)
                            ? users_get(&connections->users, peer.uid, connections->config, &err)
                            : NULL;
    if (user && connections_add(connections, fd, user, peer.pid, &err)) {
        take_fd(&fd);
        return;
    }
    if (!user)
        log_line(LEVEL_WARNING, "refused pid %d: %s", peer.pid, err.message);
    listener->n_refused++;
    refuse(fd, &err);
}

void listener_start(struct listener *listener)
{
    uv_loop_t *loop = listener->connections->loop;
    uv_poll_init(loop, &listener->poll, listener->home->listener);
    uv_timer_init(loop, &listener->retry);
    listener->poll.data = listener->retry.data = listener;
    uv_poll_start(&listener->poll, UV_READABLE, on_readable);
}

void listener_stop(struct listener *listener)
{
    uv_close((uv_handle_t *)&listener->poll, NULL);
    uv_close((uv_handle_t *)&listener->retry, NULL);
    home_stop_listening(listener->home);
}
