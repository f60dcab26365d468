/* The sets that one connection has prepared. Loop thread.
 *
 * A connection has one call under way at most, so no set can go while a kernel is using it. */
#pragma once

#include "daemon/sched/user.h"
#include "runtime/set.h"

#include <sys/queue.h>

#define MAX_PREPARED_MEMBERS (INT64_C(1) << 28) /* in all of a connection's sets together */

/* Zero-initialise it, and set the user who is charged for them. */
struct sets {
    struct user *user;
    LIST_HEAD(, prepared_set) list;
    int n_sets;
    int64_t n_members;
    int64_t last_handle;
};

/* Adds a set with room for the members of `given`, after trimming that view with
 * members_trim(). Copy them to `members`, densely, before the call ends. */
bool sets_add(struct sets *sets, struct view *given, int64_t *handle, void **members,
              struct error *err);

/* NULL on failure. */
struct set *sets_find(const struct sets *sets, int64_t handle, struct error *err);

bool sets_release(struct sets *sets, int64_t handle, struct error *err);
void sets_fini(struct sets *sets);
