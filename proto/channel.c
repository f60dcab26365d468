#include "proto/channel.h"

#include <errno.h>

/* A read is kept small while messages are, so that one peer's turn on the loop is short. */
enum { MIN_READ_BYTES = 16 << 10, MAX_IDLE_BYTES = 256 << 10 };

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(MAX_QUEUED_FDS * sizeof(int))];
};

void channel_init(struct channel *channel, int socket, size_t max_message_bytes)
{
    *channel =
        (struct channel){ .socket = socket, .max_message_bytes = max_message_bytes, .out_fd = -1 };
}

static void close_queued_fds(struct channel *channel)
{
    while (channel->n_fds)
        close_fd(&channel->fds[--channel->n_fds]);
}

void channel_fini(struct channel *channel)
{
    close_queued_fds(channel);
    close_fd(&channel->out_fd);
    close_fd(&channel->socket);
    text_fini(&channel->in);
    text_fini(&channel->out);
}

static void empty(struct text *text)
{
    if (text->capacity > MAX_IDLE_BYTES)
        text_fini(text);
    text_set_size(text, 0);
}

static void read_control(struct channel *channel, struct msghdr *header)
{
    for (struct cmsghdr *part = CMSG_FIRSTHDR(header); part; part = CMSG_NXTHDR(header, part)) {
        if (part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_CREDENTIALS)
            memcpy(&channel->sender, CMSG_DATA(part), sizeof channel->sender);
        if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS)
            continue;
        for (size_t at = 0; CMSG_LEN(at) < part->cmsg_len; at += sizeof(int)) {
            int fd;
            memcpy(&fd, CMSG_DATA(part) + at, sizeof fd);
            if (channel->n_fds < MAX_QUEUED_FDS)
                channel->fds[channel->n_fds++] = fd;
            else
                close(fd);
        }
    }
    channel->has_lost_fd |= header->msg_flags & MSG_CTRUNC && channel->n_fds < MAX_QUEUED_FDS;
}

/* Moves the unread bytes to the front. A buffer that a long message has grown is replaced, so that
 * the start of the next message does not keep that memory. */
static void drop_consumed(struct channel *channel)
{
    if (channel->n_consumed == 0)
        return;
    struct text *in = &channel->in, rest = { 0 };
    size_t n_left = channel_unconsumed(channel);
    if (in->capacity > MAX_IDLE_BYTES)
        text_add_bytes(&rest, in->data + channel->n_consumed, n_left);
    if (rest.data) {
        text_fini(in);
        *in = rest;
    } else {
        memmove(in->data, in->data + channel->n_consumed, n_left);
        text_set_size(in, n_left);
    }
    channel->n_scanned -= channel->n_consumed;
    channel->n_consumed = 0;
}

enum transfer channel_receive(struct channel *channel)
{
    struct text *in = &channel->in;
    drop_consumed(channel);
    size_t room = in->size > MIN_READ_BYTES ? in->size : MIN_READ_BYTES;
    struct iovec bytes = { text_reserve(in, room), room };
    union control control;
    struct msghdr header = { .msg_iov = &bytes,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control };
    if (!bytes.iov_base)
        return TRANSFER_NO_MEMORY;
    ssize_t n = recvmsg(channel->socket, &header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    if (n <= 0)
        return n < 0 && (errno == EAGAIN || errno == EINTR) ? TRANSFER_BLOCKED : TRANSFER_CLOSED;
    read_control(channel, &header);
    text_set_size(in, in->size + (size_t)n);
    return TRANSFER_DONE;
}

/* Passes over a piece of a message that is too long. */
static bool skip(struct channel *channel, const char *piece, bool is_first, struct error *err)
{
    if (is_first) {
        channel->skipped = (struct oneway_scan){ 0 };
        channel->owes_refusal = true;
    }
    if (!channel->owes_refusal)
        return true;
    oneway_scan_add(&channel->skipped, piece);
    channel->owes_refusal = channel->is_skipping && oneway_scan_is_open(&channel->skipped);
    return channel->owes_refusal ||
           fail(err, ERR_LIMIT, "the message is longer than %zu bytes", channel->max_message_bytes);
}

bool channel_next(struct channel *channel, const char **message, struct error *err)
{
    struct text *in = &channel->in;
    *message = NULL;
    while (channel->n_scanned < in->size) {
        const char *start = in->data + channel->n_consumed;
        channel->n_scanned += strlen(in->data + channel->n_scanned);
        bool is_whole = channel->n_scanned < in->size;
        bool is_too_long = channel->n_scanned - channel->n_consumed > channel->max_message_bytes;
        bool was_skipping = channel->is_skipping;
        if (!is_whole && !is_too_long && !was_skipping) {
            drop_consumed(channel);
            return true;
        }

        channel->n_scanned += is_whole;
        channel->n_consumed = channel->n_scanned;
        channel->is_skipping = !is_whole;
        if (!was_skipping && !is_too_long) {
            *message = start;
            return true;
        }
        if (!skip(channel, start, !was_skipping, err))
            return false;
    }
    if (channel->n_consumed == in->size) {
        close_queued_fds(channel); /* no message claimed them */
        channel->n_consumed = channel->n_scanned = 0;
        empty(in);
    }
    return true;
}

int channel_take_fd(struct channel *channel)
{
    if (channel->n_fds == 0)
        return -1;
    int fd = channel->fds[0];
    memmove(channel->fds, channel->fds + 1, --channel->n_fds * sizeof fd);
    return fd;
}

void channel_attach_fd(struct channel *channel, int fd, size_t at)
{
    close_fd(&channel->out_fd);
    channel->out_fd = fd;
    channel->out_fd_at = at;
}

static ssize_t send_some(struct channel *channel)
{
    struct iovec bytes = { channel->out.data + channel->n_sent, channel_unsent(channel) };
    struct msghdr header = { .msg_iov = &bytes, .msg_iovlen = 1 };
    union control control;
    if (channel->out_fd >= 0 && channel->n_sent < channel->out_fd_at) {
        bytes.iov_len = channel->out_fd_at - channel->n_sent;
    } else if (channel->out_fd >= 0) {
        memset(&control, 0, sizeof control);
        control.header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(int)),
                                           .cmsg_level = SOL_SOCKET,
                                           .cmsg_type = SCM_RIGHTS };
        memcpy(CMSG_DATA(&control.header), &channel->out_fd, sizeof(int));
        header.msg_control = &control;
        header.msg_controllen = CMSG_SPACE(sizeof(int));
    }
    ssize_t n = sendmsg(channel->socket, &header, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (n > 0 && header.msg_control)
        close_fd(&channel->out_fd);
    return n;
}

void channel_drop_unsent(struct channel *channel)
{
    close_fd(&channel->out_fd);
    channel->n_sent = 0;
    empty(&channel->out);
}

enum transfer channel_flush(struct channel *channel)
{
    while (channel_unsent(channel)) {
        ssize_t n = send_some(channel);
        if (n < 0)
            return errno == EAGAIN || errno == EINTR ? TRANSFER_BLOCKED : TRANSFER_CLOSED;
        channel->n_sent += (size_t)n;
    }
    channel_drop_unsent(channel);
    return TRANSFER_DONE;
}
