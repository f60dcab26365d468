/* The methods that prepare and release the sets that `isin` searches. */
#include "daemon/methods/methods.h"

#include "daemon/methods/served_request.h"

/* The members are copied off the loop. */
struct preparation {
    struct call *call;
    struct view given;
    struct text storage;
    int64_t handle;
    void *members;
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
    view_read(&preparation->given, 0, preparation->given.n_elems, preparation->members);
}

static void on_copied(struct offload *offload)
{
    struct preparation *preparation = CONTAINER_OF(offload, struct preparation, offload);
    struct call *call = preparation->call;
    json_put_int(call_reply(call), "set", preparation->handle);
    preparation_free(preparation);
    call_finish(call);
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
        !sets_add(&connection->sets, &preparation->given, &preparation->handle,
                  &preparation->members, err)) {
        preparation_free(preparation);
        return false;
    }
    preparation->call = call;
    preparation->offload = (struct offload){ copy_members, on_copied };
    offload_submit(&service_of(call)->loop, &connection->user->offloads, &preparation->offload,
                   preparation->given.n_elems);
    return true;
}

bool method_release_set(struct call *call, struct error *err)
{
    int64_t handle = 0;
    if (!json_get_int(call->parameters, "set", REQUIRED, &handle, err) ||
        !sets_release(&call->connection->sets, handle, err))
        return false;
    call_reply(call);
    call_finish(call);
    return true;
}
