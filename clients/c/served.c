#include "clients/c/served.h"

#include "clients/c/link.h"
#include "proto/interface.h"
#include "proto/tensor_json.h"

#include <fcntl.h>
#include <inttypes.h>

/* How a tensor gets to the daemon: inline, unless it is in an arena. */
struct route {
    struct shared_place place;
    int64_t handle;
};

struct served {
    const struct request *request;
    const struct plan *plan;
    struct route inputs[MAX_INPUTS];
    struct route out;
    uint64_t n_arenas_dropped;
};

static bool find_route(const opkiln_client *client, const struct view *view, int64_t inline_bytes,
                       struct route *route, struct error *err)
{
    if (!shared_locate(&client->heap, view, &route->place, err))
        return false;
    if (!route->place.arena_id && inline_bytes > MAX_INLINE_BYTES)
        return fail(err, ERR_LIMIT,
                    "a served run copies tensors of up to %d bytes, and this has %" PRId64
                    "; allocate it with opkiln_alloc()",
                    MAX_INLINE_BYTES, inline_bytes);
    return true;
}

/* With the client's lock held. */
static bool find_routes(const opkiln_client *client, struct served *served, struct error *err)
{
    const struct request *request = served->request;
    served->n_arenas_dropped = client->heap.n_arenas_dropped;
    for (int i = 0; i < request->record->n_inputs; i++) {
        const struct view *view = &request->inputs[i].view;
        if (request->inputs[i].kind == INPUT_TENSOR &&
            !find_route(client, view, view_dense_bytes(view), &served->inputs[i], err))
            return request_fail(request, request->record->input_names[i], err);
    }
    return find_route(client, &request->out, view_dense_bytes(&served->plan->result), &served->out,
                      err) ||
           request_fail(request, request->record->output_name, err);
}

/* A duplicate of the arena's memfd, or -1. */
static int share_arena(opkiln_client *client, uint64_t arena_id)
{
    pthread_mutex_lock(&client->lock);
    int fd = fcntl(shared_arena_fd(&client->heap, arena_id), F_DUPFD_CLOEXEC, 0);
    pthread_mutex_unlock(&client->lock);
    return fd;
}

static bool release_dropped_arenas(struct link *link, struct error *err)
{
    opkiln_client *client = link->client;
    AUTO(reply_fini) struct reply reply = NO_REPLY;
    for (int i = link->n_registrations - 1; i >= 0; i--) {
        struct registration registration = link->registrations[i];
        pthread_mutex_lock(&client->lock);
        bool is_dropped = shared_arena_fd(&client->heap, registration.arena_id) < 0;
        pthread_mutex_unlock(&client->lock);
        if (!is_dropped)
            continue;
        link->registrations[i] = link->registrations[--link->n_registrations];
        json_put_int(link_begin(link, "ReleaseBuffer"), "buffer", registration.handle);
        if (!link_call(link, &reply, err))
            return false;
    }
    return true;
}

/* Registers the route's arena, the first time that this link meets it. */
static bool find_handle(struct link *link, struct route *route, struct error *err)
{
    uint64_t arena_id = route->place.arena_id;
    route->handle = NO_BUFFER;
    for (int i = 0; i < link->n_registrations; i++)
        if (link->registrations[i].arena_id == arena_id)
            route->handle = link->registrations[i].handle;
    if (!arena_id || route->handle != NO_BUFFER)
        return true;

    struct registration *registrations =
        reallocarray(link->registrations, (size_t)link->n_registrations + 1, sizeof *registrations);
    if (!registrations)
        return fail_memory(err);
    link->registrations = registrations;
    int fd = share_arena(link->client, arena_id);
    if (fd < 0)
        return fail_errno(err, "share a tensor's memory");

    AUTO(reply_fini) struct reply reply = NO_REPLY;
    link_begin(link, "RegisterBuffer");
    if (!link_send(link, fd, false, err) || !link_receive(link, &reply, err) ||
        !json_get_int(reply.parameters, "buffer", REQUIRED, &route->handle, err))
        return false;
    registrations[link->n_registrations++] = (struct registration){ arena_id, route->handle };
    return true;
}

/* Without a route, only the description. */
static void put_tensor(struct text *call, const char *key, const struct view *view,
                       const struct route *route)
{
    if (!route)
        tensor_write(call, key, view, NO_BUFFER, 0);
    else if (route->handle != NO_BUFFER)
        tensor_write(call, key, view, route->handle, route->place.offset);
    else
        tensor_write_inline(call, key, view);
}

static void put_request(struct text *call, const struct request *request,
                        const struct route *routes)
{
    const struct record *record = request->record;
    json_put_string(call, "op", record->op_name);
    json_begin(call, "inputs", '[');
    for (int i = 0; i < record->n_inputs; i++) {
        const struct input *input = &request->inputs[i];
        json_begin(call, NULL, '{');
        if (input->kind == INPUT_TENSOR)
            put_tensor(call, "tensor", &input->view, routes ? &routes[i] : NULL);
        else
            json_put_string(call, "scalar", scalar_text(input->scalar).chars);
        json_end(call, '}');
    }
    json_end(call, ']');

    if (record->n_attrs) {
        json_begin(call, "attrs", '{');
        for (int i = 0; i < record->n_attrs; i++) {
            const struct attr_value *value = &request->attrs[i];
            if (value->kind != VALUE_UNSET)
                json_put_string(call, record->attrs[i].name,
                                value->kind == VALUE_TEXT ? value->text
                                                          : scalar_text(value->scalar).chars);
        }
        json_end(call, '}');
    }
    if (request->rules != RULES_NUMPY)
        json_put_string(call, "rules", rules_names[request->rules]);
    if (request->static_shape)
        json_put_bool(call, "static_shape", true);
}

void served_describe(struct text *call, const struct request *request)
{
    put_request(call, request, NULL);
    if (request->has_out)
        put_tensor(call, "out", &request->out, NULL);
}

static bool copy_result(const struct served *served, const struct reply *reply, struct error *err)
{
    const struct view *expected = &served->plan->result;
    const cJSON *json = NULL;
    struct view result;
    struct placement placement;
    AUTO_TEXT struct text storage = { 0 };
    if (!json_get_object(reply->parameters, "out", REQUIRED, &json, err) ||
        !tensor_read(json, &result, &placement, err))
        return false;
    if (!placement.base64 || result.dtype != expected->dtype ||
        !shape_equal(&result.shape, &expected->shape) || !view_is_contiguous(&result))
        return fail(err, ERR_PROTOCOL, "the daemon's result is not the one that was planned here");
    if (!tensor_load_inline(&result, &placement, &storage, err))
        return false;
    view_write(&served->request->out, 0, result.n_elems, result.data);
    return true;
}

static bool exchange(struct link *link, void *context, struct error *err)
{
    struct served *served = context;
    const struct request *request = served->request;
    if (link->n_arenas_dropped != served->n_arenas_dropped && !release_dropped_arenas(link, err))
        return false;
    link->n_arenas_dropped = served->n_arenas_dropped;
    for (int i = 0; i < request->record->n_inputs; i++)
        if (!find_handle(link, &served->inputs[i], err))
            return false;
    if (!find_handle(link, &served->out, err))
        return false;

    bool is_out_shared = served->out.handle != NO_BUFFER;
    struct text *call = link_begin(link, "Run");
    put_request(call, request, served->inputs);
    if (is_out_shared)
        put_tensor(call, "out", &request->out, &served->out);
    else
        json_put_string(call, "out_dtype", dtypes[request->out.dtype].name);
    json_put_int(call, "timeout_ms", link->client->timeout_ms);
    if (!link_send(link, -1, false, err))
        return false;

    /* From here on the daemon may have overwritten an input, so the run is never sent again. */
    link->is_committed = is_out_shared;
    AUTO(reply_fini) struct reply reply = NO_REPLY;
    return link_receive(link, &reply, err) && (is_out_shared || copy_result(served, &reply, err));
}

bool served_run(opkiln_client *client, const struct request *request, const struct plan *plan,
                struct error *err)
{
    struct served served = { .request = request, .plan = plan };
    pthread_mutex_lock(&client->lock);
    bool ok = find_routes(client, &served, err);
    pthread_mutex_unlock(&client->lock);
    return ok && with_link(client, MAY_START_DAEMON, exchange, &served, err);
}
