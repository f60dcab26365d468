#include "daemon/process/watch.h"

#include "base/cleanup.h"

/* Events alone would miss a folder that is renamed or unmounted, and changes by other machines. */
enum { PERIOD_MS = 1000 };

static void on_time(uv_timer_t *timer);

static void check(uv_work_t *work)
{
    struct watch *watch = CONTAINER_OF(work, struct watch, check);
    watch->found = home_find_loss(watch->home);
}

static void on_checked(uv_work_t *work, int status)
{
    (void)status;
    struct watch *watch = CONTAINER_OF(work, struct watch, check);
    if (watch->found)
        watch->on_lost(watch, watch->found);
    else
        uv_timer_start(&watch->timer, on_time, PERIOD_MS, 0);
}

static void on_time(uv_timer_t *timer)
{
    uv_queue_work(timer->loop, &CONTAINER_OF(timer, struct watch, timer)->check, check, on_checked);
}

static void on_socket_event(uv_fs_event_t *event, const char *name, int events, int status)
{
    (void)name, (void)events, (void)status;
    struct watch *watch = CONTAINER_OF(event, struct watch, socket_event);
    const char *found = home_find_lost_socket(watch->home);
    if (found)
        watch->on_lost(watch, found);
}

void watch_start(struct watch *watch, uv_loop_t *loop)
{
    uv_timer_init(loop, &watch->timer);
    uv_timer_start(&watch->timer, on_time, PERIOD_MS, 0);
    uv_unref((uv_handle_t *)&watch->timer);
    uv_fs_event_init(loop, &watch->socket_event);
    if (watch->home->socket_inode)
        uv_fs_event_start(&watch->socket_event, on_socket_event,
                          watch->home->config->address.sun_path, 0);
    uv_unref((uv_handle_t *)&watch->socket_event);
}
