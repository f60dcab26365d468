/* A call that one of the registry's threads answers. */
#pragma once

#include "daemon/methods/methods.h"
#include "registry/store/query.h"

struct registry_call {
    const struct call *call; /* the thread may read its parameters and its fd */
    struct records *records;
    const struct user *user; /* the thread may read only the fields that never change */
    struct text reply;       /* the parameters, without their braces */
    int fd;                  /* to send with the reply, or -1 */
    /* Set by a function that has more pages. It is called again once this reply has been sent. */
    struct listing *listing;
    bool has_changed; /* the function has changed the registry */
    /* The function failed, but a caller that wants `more` should get `reply` before the error. */
    bool has_details;
};

/* Runs on the lane's thread; unless that is LANE_CHANGE, it sees one state of the registry. */
typedef bool registry_call_fn(struct registry_call *pending, struct registry *registry,
                              struct error *err);

/* Runs `answer` on the lane's thread, and then finishes the call. This can be the whole body of a
 * method. Loop thread. */
bool registry_call_start(struct call *call, enum lane lane, registry_call_fn *answer,
                         struct error *err);

/* Likewise on LANE_CHANGE, but `answer` gets no connection, and runs even if there is none. */
bool registry_call_start_unconnected(struct call *call, registry_call_fn *answer,
                                     struct error *err);

/* Refuses a registry that is only in memory. Any thread. */
bool registry_call_may_change(const struct call *call, struct error *err);
