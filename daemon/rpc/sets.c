#include "daemon/rpc/sets.h"

#include "daemon/methods/methods.h"
#include "daemon/methods/served_request.h"
#include "daemon/sched/offload.h"
#include "proto/interface.h"
#include "json/write.h"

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

/* The members are copied off the loop. */
struct preparation {
    struct call *call;
    struct view given;
    struct text storage;
    struct prepared_set *prepared;
    struct offload offload;
};

static void preparation_free(struct preparation *preparation)
{
    text_fini(&preparation->storage);
    free(preparation);
}

static void copy_members(struct offload *offload)
{
    struct preparation *preparation = CONTAINER_OF(offload, struct preparation, offload);
    view_read(&preparation->given, 0, preparation->given.n_elems, preparation->prepared->members);
}

static void on_copied(struct offload *offload)
{
    struct preparation *preparation = CONTAINER_OF(offload, struct preparation, offload);
    struct call *call = preparation->call;
    json_put_int(call_reply(call), "set", preparation->prepared->handle);
    preparation_free(preparation);
    call_finish(call);
}

static bool add(struct sets *sets, struct preparation *preparation, struct error *err)
{
    struct view *given = &preparation->given;
    if (!set_trim_members(given, err))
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
    LIST_INSERT_HEAD(&sets->list, prepared, link);
    sets->n_sets++;
    sets->n_members += given->n_elems;
    preparation->prepared = prepared;
    return true;
}

bool method_prepare_set(struct call *call, struct error *err)
{
    struct connection *connection = call->connection;
    struct preparation *preparation = calloc(1, sizeof *preparation);
    if (!preparation)
        return fail_memory(err);
    const cJSON *members = NULL;
    if (!json_get_object(call->parameters, "members", REQUIRED, &members, err) ||
        !served_read_tensor(connection, members, &preparation->given, &preparation->storage, err) ||
        !add(&connection->sets, preparation, err)) {
        preparation_free(preparation);
        return false;
    }
    preparation->call = call;
    preparation->offload = (struct offload){ copy_members, on_copied };
    offload_submit(&connection->server->loop, &connection->user->offloads, &preparation->offload,
                   preparation->given.n_elems);
    return true;
}

bool method_release_set(struct call *call, struct error *err)
{
    struct sets *sets = &call->connection->sets;
    int64_t handle = 0;
    struct prepared_set *prepared = json_get_int(call->parameters, "set", REQUIRED, &handle, err)
                                        ? find(sets, handle, err)
                                        : NULL;
    if (!prepared)
        return false;
    drop(sets, prepared);
    call_reply(call);
    call_finish(call);
    return true;
}
