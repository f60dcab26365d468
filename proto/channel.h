/* NUL-ended messages and file descriptors over a Unix socket. Nothing here waits. One thread at a
 * time.
 *
 * An fd travels with the first byte of its message. One read can bring several messages, so fds
 * wait in a queue, and each message states how many it takes. */
#pragma once

#include "base/text.h"
#include "proto/oneway.h"

#include <sys/socket.h>

enum { MAX_QUEUED_FDS = 8 };

struct channel {
    int socket;
    size_t max_message_bytes;

    struct text in;
    size_t n_consumed;
    size_t n_scanned;
    bool is_skipping;           /* the rest of a message that was too long */
    bool owes_refusal;          /* channel_next() has yet to fail for that message */
    struct oneway_scan skipped; /* of that message */
    int fds[MAX_QUEUED_FDS];
    int n_fds;
    bool has_lost_fd;    /* an fd came when this process could open no more */
    struct ucred sender; /* of the last bytes that came while SO_PASSCRED was set */

    struct text out; /* write messages here, each with its NUL */
    size_t n_sent;
    int out_fd;
    size_t out_fd_at;
};

enum transfer { TRANSFER_DONE, TRANSFER_BLOCKED, TRANSFER_CLOSED, TRANSFER_NO_MEMORY };

/* Takes over the socket. */
void channel_init(struct channel *channel, int socket, size_t max_message_bytes);
void channel_fini(struct channel *channel);

/* Reads once. Call it only when channel_next() has no message left, and none is still in use. */
enum transfer channel_receive(struct channel *channel);

/* Sets `message` to the next whole one, or NULL, and ends the life of the last. Fails once for each
 * that is too long, as soon as `skipped` can tell whether it was `oneway`. */
bool channel_next(struct channel *channel, const char **message, struct error *err);

/* The oldest queued fd, or -1. The caller owns it. */
int channel_take_fd(struct channel *channel);

/* Sends `fd`, which it takes over, with the message that starts at `at` in `out`. Only one can be
 * waiting. */
void channel_attach_fd(struct channel *channel, int fd, size_t at);

/* Sends all of `out`, or as much as the socket takes. */
enum transfer channel_flush(struct channel *channel);

/* Forgets what is waiting to be sent. */
void channel_drop_unsent(struct channel *channel);

static inline size_t channel_unconsumed(const struct channel *channel)
{
    return channel->in.size - channel->n_consumed;
}

static inline size_t channel_unsent(const struct channel *channel)
{
    return channel->out.size - channel->n_sent;
}
