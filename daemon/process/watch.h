/* Notices when a file that the daemon depends on is removed or changed. Loop thread. */
#pragma once

#include "daemon/process/home.h"

#include <uv.h>

struct watch {
    /* The owner sets these two before watch_start(), and zeroes the rest. */
    const struct home *home;
    void (*on_lost)(struct watch *watch, const char *reason);

    uv_fs_event_t socket_event;
    uv_timer_t timer;
    uv_work_t check; /* off the loop, since a state folder may be on a network */
    const char *found;
};

/* Its handles do not keep the loop running. */
void watch_start(struct watch *watch, uv_loop_t *loop);
