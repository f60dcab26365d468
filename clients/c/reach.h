/* Finds a daemon for a client, and starts one if there is none. Any thread. Private to libopkiln.
 *
 * A daemon is shared if it can be: at the client's socket, or else at an abstract one, which others
 * find through the state folder's lock. The last resort is a private daemon, which needs no file.
 */
#pragma once

#include "proto/address.h"
#include "runtime/interrupt.h"

#include <stdatomic.h>

struct reach {
    struct sockaddr_un address; /* its path is "" if the default one is too long */
    bool is_named;              /* the user chose `address` */
    bool may_start;
    int timeout_ms;
    uint64_t nonce[2]; /* names this client's abstract sockets, so that nobody can guess them */
    atomic_bool is_private; /* no shared daemon could be had the last time */
};

bool reach_init(struct reach *reach, const char *socket, bool may_start, int timeout_ms,
                struct error *err);

struct attempt {
    struct interrupt *interrupt;
    bool may_start;
    /* The outcome */
    int socket;
    struct sockaddr_un address;
    bool is_lost; /* a daemon went away under us, so it is worth another attempt */
};

bool reach_daemon(struct reach *reach, struct attempt *attempt, struct error *err);

/* The private daemon. The process's first start of one prints `reason`. */
bool reach_private_daemon(struct reach *reach, const char *reason, struct attempt *attempt,
                          struct error *err);
