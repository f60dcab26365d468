#include "clients/c/served.h"

#include "clients/c/handles.h"
#include "proto/interface.h"
#include "proto/tensor_json.h"
#include "runtime/backend.h"
#include "runtime/repeats.h"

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
    uint64_t n_dropped;
    int64_t *n_true;
    bool may_be_running; /* we gave up on a daemon that had neither answered nor hung up */
};

static bool find_route(const opkiln_client *client, const struct view *view, int64_t inline_bytes,
                       struct route *route, struct error *err)
{
    if (!shared_locate(&client->heap, view, &route->place, err))
        return false;
    if (route->place.arena_id || inline_bytes <= MAX_INLINE_BYTES)
        return true;
    return fail(err, ERR_LIMIT,
                "a served run copies tensors of up to %d bytes, and this has %" PRId64
                "; allocate it with opkiln_alloc()%s",
                MAX_INLINE_BYTES, inline_bytes,
                client->must_be_served ? ", or let a system daemon's kernels run in this process "
                                         "with OPKILN_TRUST_SYSTEM=1"
                                       : "");
}

/* With the client's lock held. */
static bool find_routes(const opkiln_client *client, struct served *served, struct error *err)
{
    const struct request *request = served->request;
    served->n_dropped = count_dropped(client);
    for (int i = 0; i < request->program->n_inputs; i++) {
        const struct view *view = &request->inputs[i].view;
        if (request->inputs[i].kind == INPUT_TENSOR &&
            !find_route(client, view, view_stored_bytes(view), &served->inputs[i], err))
            return request_fail(request, request->program->input_names[i], err);
    }
    /* How much a compress returns, only the daemon can tell. */
    int64_t n_bytes =
        plan_compresses(served->plan) ? 0 : view_stored_bytes(&served->plan->outputs[0].result);
    return !request->has_outs ||
           find_route(client, &request->outs[0], n_bytes, &served->out, err) ||
           request_fail(request, request->program->output_names[0], err);
}

static bool find_handle(struct link *link, const struct input *input, struct route *route,
                        struct error *err)
{
    route->handle = NO_BUFFER;
    if (input && input->kind == INPUT_SET)
        return handle_of_set(link, CONTAINER_OF(input->set, opkiln_set, set), &route->handle, err);
    return !route->place.arena_id ||
           handle_of_arena(link, route->place.arena_id, &route->handle, err);
}

static bool find_handles(struct link *link, const struct request *request, struct route *routes,
                         struct error *err)
{
    if (!handles_make_room(link, err))
        return false;
    for (int i = 0; i < request->program->n_inputs; i++)
        if (!find_handle(link, &request->inputs[i], &routes[i], err))
            return false;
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
                        const struct route *routes, bool has_contents)
{
    const struct program *program = request->program;
    if (!request->record) {
        json_put_string(call, "expression", program->text);
        json_begin(call, "names", '[');
        for (int i = 0; i < program->n_inputs; i++)
            json_put_string(call, NULL, program->input_names[i]);
        json_end(call, ']');
    } else {
        json_put_string(call, "op", request->record->op_name);
    }
    if (request->catalog)
        json_put_string(call, "catalog", request->catalog);
    if (request->is_dynamic)
        json_put_bool(call, "dynamic", true);
    json_begin(call, "inputs", '[');
    for (int slot = 0; slot < request_n_values(request); slot++) {
        int i = request_slot(request, slot);
        const struct input *input = &request->inputs[i < 0 ? 0 : i];
        json_begin(call, NULL, '{');
        if (i < 0)
            json_put_string(call, "scalar", scalar_text(request->attrs[~i].scalar).chars);
        else if (input->kind == INPUT_SCALAR)
            json_put_string(call, "scalar", scalar_text(input->scalar).chars);
        else if (input->kind == INPUT_SET)
            json_put_int(call, "set", routes[i].handle);
        else
            put_tensor(call, "tensor", &input->view, has_contents ? &routes[i] : NULL);
        json_end(call, '}');
    }
    json_end(call, ']');

    if (program->n_attrs) {
        json_begin(call, "attrs", '{');
        for (int i = 0; i < program->n_attrs; i++) {
            const struct attr_value *value = &request->attrs[i];
            if (value->kind != VALUE_UNSET && !request_attr_is_value(request, i))
                json_put_string(call, program->attr_names[i],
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

bool served_begin_description(struct link *link, const char *method, const struct request *request,
                              struct error *err)
{
    struct route routes[MAX_INPUTS] = { 0 };
    if (!find_handles(link, request, routes, err))
        return false;
    struct text *call = link_begin(link, method);
    put_request(call, request, routes, false);
    if (request->has_outs)
        put_tensor(call, "out", &request->outs[0], NULL);
    return true;
}

/* Asks for the result inline. A format, or the length of padded rows of bits, is the output's to
 * say. */
static void put_result_like(struct text *call, const struct plan *plan, const struct view *out)
{
    if (!plan_compresses(plan))
        tensor_write(call, "out", &plan->outputs[0].result, NO_BUFFER, 0);
    else
        json_put_string(call, "out_dtype", dtypes[out->dtype].name);
}

static bool copy_result(const struct served *served, const struct reply *reply, struct error *err)
{
    const struct view *out = &served->request->outs[0];
    struct shape expected = served->plan->outputs[0].result.shape;
    if (plan_compresses(served->plan))
        expected.extents[0] = *served->n_true;
    const cJSON *json = NULL;
    struct view result;
    struct placement placement;
    AUTO_TEXT struct text storage = { 0 };
    if (!json_get_object(reply->parameters, "out", REQUIRED, &json, err) ||
        !tensor_read(json, NULL, &result, &placement, err))
        return false;
    if (!placement.base64 || result.dtype != out->dtype || !shape_equal(&result.shape, &expected) ||
        !format_is_same(result.format, out->format) ||
        result.span.high != (view_is_formatted(out) ? out->span.high : view_dense_bytes(&result)))
        return fail(err, ERR_PROTOCOL, "the daemon's result is not the one that was planned here");
    if (plan_compresses(served->plan) && !check_room(out, *served->n_true, err))
        return request_fail(served->request, NULL, err);
    if (!tensor_load_inline(&result, &placement, &storage, err))
        return false;
    if (view_is_formatted(out))
        memcpy(out->data, result.data, (size_t)out->span.high);
    else if (served->plan->has_repeats)
        repeats_merge(served->plan, result.data, out->data);
    else
        view_write(out, 0, result.n_elems, result.data);
    return true;
}

/* A little before ours, so that the daemon has the time to say that it gave up. */
static int daemons_timeout_ms(const opkiln_client *client)
{
    enum { MAX_MARGIN_MS = 500 };
    return client->timeout_ms - (int)min_i64(client->timeout_ms / 8, MAX_MARGIN_MS);
}

static bool exchange(struct link *link, void *context, struct error *err)
{
    struct served *served = context;
    const struct request *request = served->request;
    if (link->n_dropped != served->n_dropped && !handles_release_dropped(link, err))
        return false;
    link->n_dropped = served->n_dropped;
    if (!find_handles(link, request, served->inputs, err) ||
        !find_handle(link, NULL, &served->out, err))
        return false;

    bool is_out_shared = served->out.handle != NO_BUFFER;
    struct text *call = link_begin(link, "Run");
    put_request(call, request, served->inputs, true);
    if (is_out_shared)
        put_tensor(call, "out", &request->outs[0], &served->out);
    else if (request->has_outs)
        put_result_like(call, served->plan, &request->outs[0]);
    else
        json_put_bool(call, "only_count", true);
    json_put_int(call, "timeout_ms", daemons_timeout_ms(link->client));
    if (!link_send(link, -1, false, err))
        return false;

    /* From here on the daemon may have overwritten an input, so the run is never sent again. */
    link->is_committed = is_out_shared;
    AUTO(reply_fini) struct reply reply = NO_REPLY;
    struct error is_optional;
    bool ok = link_receive(link, &reply, err);
    served->may_be_running = link->is_broken && !link->is_lost && !reply.message;
    json_get_int(reply.parameters, "count", OPTIONAL, served->n_true, &is_optional);
    return ok && (is_out_shared || !request->has_outs || copy_result(served, &reply, err));
}

NOT_INLINED bool served_run(opkiln_client *client, const struct request *request,
                            const struct plan *plan, int64_t *n_true, struct error *err)
{
    struct served served = { .request = request, .plan = plan, .n_true = n_true };
    pthread_mutex_lock(&client->lock);
    bool ok = find_routes(client, &served, err);
    pthread_mutex_unlock(&client->lock);
    if (ok && with_link(client, MAY_START_DAEMON, exchange, &served, err))
        return true;
    /* A missed deadline always retires the output, so that callers have one rule to go by. */
    if (ok && served.out.place.arena_id && (err->code == ERR_TIMEOUT || served.may_be_running)) {
        pthread_mutex_lock(&client->lock);
        shared_retire(&client->heap, request->outs[0].data);
        pthread_mutex_unlock(&client->lock);
    }
    return false;
}
