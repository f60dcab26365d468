#include "daemon/rpc/sets.h"

#include "base/cleanup.h"
#include "ops/plan/members.h"
#include "proto/interface.h"

#include <inttypes.h>

struct prepared_set {
    LIST_ENTRY(prepared_set) link;
    int64_t handle;
    struct set set;
    _Alignas(16) char members[];
};

static struct prepared_set *find(const struct sets *sets, int64_t handle, struct error *err)
{
    struct prepared_set *prepared;
    LIST_FOREACH(prepared, &sets->list, link)
    if (prepared->handle == handle)
        return prepared;
    error_set(err, ERR_ARGUMENT, "set %" PRId64 " is not prepared on this connection", handle);
    return NULL;
}

struct set *sets_find(const struct sets *sets, int64_t handle, struct error *err)
{
    struct prepared_set *prepared = find(sets, handle, err);
    return prepared ? &prepared->set : NULL;
}

static void drop(struct sets *sets, struct prepared_set *prepared)
{
    LIST_REMOVE(prepared, link);
    sets->n_sets--;
    sets->n_members -= prepared->set.members.n_elems;
    user_refund(sets->user, QUOTA_SET_BYTES, view_dense_bytes(&prepared->set.members));
    set_fini(&prepared->set);
    free(prepared);
}

void sets_fini(struct sets *sets)
{
    for (struct prepared_set *prepared = LIST_FIRST(&sets->list), *next; prepared;
         prepared = next) {
        next = LIST_NEXT(prepared, link);
        drop(sets, prepared);
    }
}

bool sets_add(struct sets *sets, struct view *given, int64_t *handle, void **members,
              struct error *err)
{
    if (!members_check_readable(given, err) || !members_trim(given, err))
        return false;
    if (sets->n_sets == MAX_PREPARED_SETS ||
        given->n_elems > MAX_PREPARED_MEMBERS - sets->n_members)
        return fail(err, ERR_LIMIT,
                    "a connection may prepare %d sets, of %" PRId64
                    " members in all; it has %d of %" PRId64 ", and this has %" PRId64,
                    MAX_PREPARED_SETS, MAX_PREPARED_MEMBERS, sets->n_sets, sets->n_members,
                    given->n_elems);
    int64_t n_bytes = view_dense_bytes(given);
    if (!user_charge(sets->user, QUOTA_SET_BYTES, n_bytes, err))
        return false;
    struct prepared_set *prepared = malloc(sizeof *prepared + (size_t)n_bytes);
    if (!prepared) {
        user_refund(sets->user, QUOTA_SET_BYTES, n_bytes);
        return fail_memory(err);
    }
    prepared->handle = ++sets->last_handle;
    set_init(&prepared->set, given, prepared->members);
    prepared->set.budget = &sets->user->set_tables.budget;
    LIST_INSERT_HEAD(&sets->list, prepared, link);
    sets->n_sets++;
    sets->n_members += given->n_elems;
    *handle = prepared->handle;
    *members = prepared->members;
    return true;
}

bool sets_release(struct sets *sets, int64_t handle, struct error *err)
{
    struct prepared_set *prepared = find(sets, handle, err);
    if (prepared)
        drop(sets, prepared);
    return prepared != NULL;
}
