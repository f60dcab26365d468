/* Connections to the daemon. A thread borrows one for each exchange, so served runs from several
 * threads go side by side. Private to libopkiln. */
#pragma once

#include "clients/c/client.h"
#include "proto/channel.h"
#include "runtime/interrupt.h"
#include "json/read.h"
#include "json/write.h"

/* An arena or a set of the client's, with the handle that the daemon gave it on this link. */
struct registration {
    enum held { HELD_ARENA, HELD_SET } kind;
    uint64_t id;
    int64_t handle;
};

struct link {
    opkiln_client *client;
    LIST_ENTRY(link) sibling;
    struct channel channel;
    struct sockaddr_un address;
    struct ucred daemon;
    /* It leads to the private daemon, for what the shared one is of the wrong release to do. */
    bool is_stand_in;
    bool is_older;              /* the daemon's release, than ours */
    int n_followed;             /* of the generation, once it followed this daemon's file */
    bool is_trusted;            /* the daemon's kernels may run in this process */
    int64_t deadline_ns;        /* of the answer that is awaited, or 0 */
    struct interrupt interrupt; /* of the thread that has borrowed it */
    bool is_borrowed;
    bool is_broken;    /* it is closed when it is given back */
    bool is_lost;      /* broken by the daemon's going away */
    bool is_committed; /* the exchange has done something that must not happen twice */

    struct registration *registrations;
    int n_registrations;
    uint64_t n_dropped; /* of arenas and sets, when the registrations were last pruned */
};

struct reply {
    cJSON *message;
    const cJSON *parameters;
    bool continues;
    int fd;
};

#define NO_REPLY { .fd = -1 }

void reply_fini(struct reply *reply);

enum link_start {
    NEVER_START_DAEMON,
    MAY_START_DAEMON,
    MAY_USE_STAND_IN /* and after ERR_VERSION, may repeat the exchange with the private daemon */
};

/* Calls `exchange` with a link. If the daemon turns out to be gone, and the exchange is not yet
 * committed, calls it again with a link to a new one. */
bool with_link(opkiln_client *client, enum link_start start,
               bool (*exchange)(struct link *link, void *context, struct error *err), void *context,
               struct error *err);

/* Fails with ERR_VERSION if the daemon is of an older release, and ours could stand in for it. */
bool link_check_release(const struct link *link, struct error *err);

/* Fails, and loses the link, if the client has gone on to follow another daemon. */
bool link_read_generation(struct link *link, uint64_t *generation, struct error *err);

/* Opens a call to a method of io.opkiln. Write its parameters to the text, then send it. */
struct text *link_begin(struct link *link, const char *method);

/* Takes over `fd`, which may be -1. */
bool link_send(struct link *link, int fd, bool wants_more, struct error *err);

/* Replaces what `reply` held. An error that the daemon replies with becomes `err`. */
bool link_receive(struct link *link, struct reply *reply, struct error *err);

/* The two halves of link_receive(). The message lasts until the next is asked for. */
bool link_next_message(struct link *link, const char **message, struct error *err);
bool link_parse_reply(struct link *link, const char *message, struct reply *reply,
                      struct error *err);

static inline bool link_call(struct link *link, struct reply *reply, struct error *err)
{
    return link_send(link, -1, false, err) && link_receive(link, reply, err);
}

/* Hangs up on a call that has been sent. True if the daemon soon shows that it has ended the call,
 * and so will write to no more memory for it. */
bool link_abandon(struct link *link);

/* Call it with the client's lock held, or with no other thread left to use the client. */
void links_close_idle(opkiln_client *client);

/* Call it in a forked child, which must not use its parent's sockets. */
void links_disown(opkiln_client *client);
