/* The memfds that one connection has registered. Loop thread.
 *
 * A connection has one call under way at most, so no buffer can go while a kernel is using it. */
#pragma once

#include "daemon/sched/user.h"
#include "proto/tensor_json.h"

#include <sys/queue.h>
#include <uv.h>

enum { MAX_BUFFERS = 1024 };

struct buffer {
    int64_t handle;
    char *data;
    int64_t size;
    bool is_writable;
    dev_t device;
    ino_t inode;
    int64_t n_registrations;
    LIST_ENTRY(buffer) link;
    uv_work_t unmapping;
};

/* Zero-initialise it, and set the user who is charged for them. */
struct buffers {
    struct user *user;
    LIST_HEAD(, buffer) list;
    int n_buffers;
    int64_t n_bytes;
    int64_t last_handle;
};

/* Maps `fd`, which the caller still owns. A file that is registered twice keeps its one handle and
 * mapping, so two views overlap exactly when their addresses do. NULL on failure. */
const struct buffer *buffers_register(struct buffers *buffers, int fd, struct error *err);

/* Points a view at its place in a buffer, which must hold it. */
bool buffers_place(const struct buffers *buffers, struct view *view,
                   const struct placement *placement, bool will_write, struct error *err);

bool buffers_release(struct buffers *buffers, uv_loop_t *loop, int64_t handle, struct error *err);
void buffers_fini(struct buffers *buffers, uv_loop_t *loop);
