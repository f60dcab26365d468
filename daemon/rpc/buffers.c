#include "daemon/rpc/buffers.h"

#include "base/cleanup.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>

/* A file that shrank, or one of huge pages that ran out, would end the daemon with SIGBUS. */
static bool examine(int fd, struct buffer *buffer, struct error *err)
{
    struct statfs file_system;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || fstatfs(fd, &file_system) < 0 || file_system.f_type != TMPFS_MAGIC)
        return fail(err, ERR_BUFFER, "the fd is not a memfd of ordinary pages");
    if (!(seals & F_SEAL_SHRINK))
        return fail(err, ERR_BUFFER,
                    "the memfd is not sealed against shrinking (its seals are %#x); create it with "
                    "MFD_ALLOW_SEALING and add F_SEAL_SHRINK",
                    seals);
    struct stat file;
    if (fstat(fd, &file) < 0)
        return fail_errno(err, "examine the memfd");
    buffer->device = file.st_dev;
    buffer->inode = file.st_ino;
    buffer->size = file.st_size;
    buffer->is_writable = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR &&
                          !(seals & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE));
    return true;
}

/* An empty file gets a page too, so that every buffer has an address. */
static size_t mapped_bytes(const struct buffer *buffer)
{
    return (size_t)max_i64(buffer->size, 1);
}

static bool map(int fd, struct buffer *buffer, struct error *err)
{
    /* Linux before 6.7 refuses to share a write-sealed file. A private mapping that is never
     * written sees the same pages. */
    buffer->data = buffer->is_writable
                       ? mmap(NULL, mapped_bytes(buffer), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                       : mmap(NULL, mapped_bytes(buffer), PROT_READ, MAP_PRIVATE, fd, 0);
    return buffer->data != MAP_FAILED ||
           fail_errno(err, "map a buffer of %" PRId64 " bytes", buffer->size);
}

static bool charge(struct buffers *buffers, const struct buffer *buffer, struct error *err)
{
    if (buffers->n_buffers == MAX_BUFFERS)
        return fail(err, ERR_LIMIT, "a connection may register at most %d buffers", MAX_BUFFERS);
    if (user_room(buffers->user, QUOTA_BUFFERS) < 1)
        return user_refuse(buffers->user, QUOTA_BUFFERS, err);
    if (!user_charge(buffers->user, QUOTA_MAPPED_BYTES, buffer->size, err))
        return false;
    buffers->user->used[QUOTA_BUFFERS]++;
    buffers->n_buffers++;
    buffers->n_bytes += buffer->size;
    return true;
}

static void refund(struct buffers *buffers, const struct buffer *buffer)
{
    user_refund(buffers->user, QUOTA_BUFFERS, 1);
    user_refund(buffers->user, QUOTA_MAPPED_BYTES, buffer->size);
    buffers->n_buffers--;
    buffers->n_bytes -= buffer->size;
}

static bool add(struct buffers *buffers, int fd, struct buffer **result, struct error *err)
{
    AUTO_FREE struct buffer *buffer = calloc(1, sizeof *buffer);
    if (!buffer)
        return fail_memory(err);
    if (!examine(fd, buffer, err))
        return false;

    struct buffer *known;
    LIST_FOREACH(known, &buffers->list, link)
    {
        if (known->device != buffer->device || known->inode != buffer->inode)
            continue;
        if (known->size != buffer->size || known->is_writable != buffer->is_writable)
            return fail(err, ERR_BUFFER,
                        "the memfd is already buffer %" PRId64 ", %s and of %" PRId64
                        " bytes; release that first",
                        known->handle, known->is_writable ? "writable" : "read-only", known->size);
        *result = known;
        return true;
    }

    if (!charge(buffers, buffer, err))
        return false;
    if (!map(fd, buffer, err)) {
        refund(buffers, buffer);
        return false;
    }
    buffer->handle = ++buffers->last_handle;
    LIST_INSERT_HEAD(&buffers->list, buffer, link);
    *result = take(buffer);
    return true;
}

const struct buffer *buffers_register(struct buffers *buffers, int fd, struct error *err)
{
    struct buffer *buffer;
    if (!add(buffers, fd, &buffer, err))
        return NULL;
    buffer->n_registrations++;
    return buffer;
}

static struct buffer *buffers_find(const struct buffers *buffers, int64_t handle, struct error *err)
{
    struct buffer *buffer;
    LIST_FOREACH(buffer, &buffers->list, link)
    if (buffer->handle == handle)
        return buffer;
    error_set(err, ERR_BUFFER, "buffer %" PRId64 " is not registered on this connection", handle);
    return NULL;
}

bool buffers_place(const struct buffers *buffers, struct view *view,
                   const struct placement *placement, bool will_write, struct error *err)
{
    const struct buffer *buffer = buffers_find(buffers, placement->buffer, err);
    if (!buffer || !view_check_bounds(view, placement->offset, buffer->size, err))
        return false;
    if (will_write && !buffer->is_writable)
        return fail(err, ERR_BUFFER, "buffer %" PRId64 " is read-only", buffer->handle);
    view->data = buffer->data + placement->offset;
    return true;
}

static void unmap(uv_work_t *request)
{
    struct buffer *buffer = CONTAINER_OF(request, struct buffer, unmapping);
    munmap(buffer->data, mapped_bytes(buffer));
}

static void on_unmapped(uv_work_t *request, int status)
{
    (void)status;
    free(CONTAINER_OF(request, struct buffer, unmapping));
}

/* Unmapping is done off the loop, because the last mapping of a large file frees all of its pages.
 */
static void drop(struct buffers *buffers, uv_loop_t *loop, struct buffer *buffer)
{
    LIST_REMOVE(buffer, link);
    refund(buffers, buffer);
    uv_queue_work(loop, &buffer->unmapping, unmap, on_unmapped);
}

bool buffers_release(struct buffers *buffers, uv_loop_t *loop, int64_t handle, struct error *err)
{
    struct buffer *buffer = buffers_find(buffers, handle, err);
    if (buffer && --buffer->n_registrations == 0)
        drop(buffers, loop, buffer);
    return buffer != NULL;
}

void buffers_fini(struct buffers *buffers, uv_loop_t *loop)
{
    while (!LIST_EMPTY(&buffers->list))
        drop(buffers, loop, LIST_FIRST(&buffers->list));
}
