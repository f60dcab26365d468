#include "clients/c/run.h"

#include "clients/c/convert.h"
#include "clients/c/link.h"
#include "clients/c/served.h"
#include "clients/c/tensor.h"
#include "ops/plan/expand.h"
#include "proto/interface.h"

#include <stdio.h>

struct fetch {
    const struct launches *launches;
    int index;
    bool is_first; /* the daemon has not been told of its key before */
    struct kernel *kernel;
};

/* So that the daemon's workers compile them side by side. */
static void put_later_keys(struct text *call, const struct launches *launches, int index)
{
    json_begin(call, "later", '[');
    for (int i = index + 1; i < min_i64(launches->n, index + 1 + MAX_LATER_KEYS); i++)
        if (launches_need_kernel(launches, i))
            json_put_base64(call, NULL, &launches->all[i].launch.key,
                            key_size(&launches->all[i].launch.key));
    json_end(call, ']');
}

static bool fetch_kernel(struct link *link, void *context, struct error *err)
{
    struct fetch *fetch = context;
    if (!link->is_trusted)
        return fail(err, ERR_PERMISSION,
                    "the daemon belongs to uid %u, so its code may not run here", link->daemon.uid);
    if (!link_check_release(link, err))
        return false;
    struct text *call = link_begin(link, "GetImage");
    json_put_int(call, "abi", LAUNCH_ABI);
    const struct kernel_key *key = &fetch->launches->all[fetch->index].launch.key;
    json_put_base64(call, "key", key, key_size(key));
    if (fetch->is_first && fetch->index + 1 < fetch->launches->n)
        put_later_keys(call, fetch->launches, fetch->index);
    AUTO(reply_fini) struct reply reply = NO_REPLY;
    if (link_call(link, &reply, err))
        fetch->kernel = kernel_load(key, reply.fd, err);
    return fetch->kernel != NULL;
}

static COLD struct kernel *ask_for_kernel(opkiln_client *client, const struct launches *launches,
                                          int index, int *n_asked, struct error *err)
{
    struct fetch fetch = { launches, index, (*n_asked)++ % (1 + MAX_LATER_KEYS) == 0 };
    if (with_link(client, MAY_USE_STAND_IN, fetch_kernel, &fetch, err)) {
        pthread_mutex_lock(&client->lock);
        kernel_table_add(&client->kernels, fetch.kernel);
        pthread_mutex_unlock(&client->lock);
    }
    return fetch.kernel;
}

bool load_kernels(opkiln_client *client, struct launches *launches, struct error *err)
{
    for (int i = 0, n_asked = 0; i < launches->n; i++) {
        if (!launches_need_kernel(launches, i))
            continue;
        const struct kernel_key *key = &launches->all[i].launch.key;
        struct kernel *kernel = kernel_table_find(&client->kernels, key)
                                    ?: ask_for_kernel(client, launches, i, &n_asked, err);
        if (!kernel)
            return false;
        /* No other thread has these launches yet. */
        atomic_store_explicit(&launches->all[i].kernel, kernel, memory_order_relaxed);
    }
    return true;
}

static bool check_destination(const struct pipeline *pipeline, const int64_t *count,
                              struct error *err)
{
    if (pipeline_n_compressed(pipeline))
        return count || fail(err, ERR_ARGUMENT,
                             "the result's length depends on the data, but count is NULL");
    return pipeline->request->has_outs || fail(err, ERR_ARGUMENT, "out is NULL");
}

static COLD bool check_not_retired(opkiln_client *client, const struct request *request,
                                   struct error *err)
{
    const char *retired = NULL;
    pthread_mutex_lock(&client->lock);
    for (int i = 0; request->has_outs && i < request->program->n_outputs && !retired; i++)
        if (shared_is_retired(&client->heap, &request->outs[i]))
            retired = request->program->output_names[i];
    for (int i = 0; i < request->program->n_inputs && !retired; i++)
        if (request->inputs[i].kind == INPUT_TENSOR &&
            shared_is_retired(&client->heap, &request->inputs[i].view))
            retired = request->program->input_names[i];
    pthread_mutex_unlock(&client->lock);
    if (!retired)
        return true;
    error_set(err, ERR_BUFFER,
              "its memory is retired, since a run that was to write there missed its deadline "
              "or was interrupted; "
              "free it, and allocate anew");
    return request_fail(request, retired, err);
}

static bool run_launches(opkiln_client *client, struct launches *launches, uint32_t flags,
                         const opkiln_stream *stream, int64_t *counts, struct error *err)
{
    const struct pipeline *pipeline = &launches->pipeline;
    const struct request *request = pipeline->request;
    bool needs_kernels = pipeline->cut || !plan_is_empty(&pipeline->plan);
    /* Asked twice, since fetching a kernel may have been our first word with the daemon. */
    if (needs_kernels && (runs_served(client, flags) || !load_kernels(client, launches, err)))
        return runs_served(client, flags) ? served_run(client, pipeline, counts, err)
                                          : request_fail(request, NULL, err);
    struct addresses addresses;
    addresses_init(&addresses, request);
    return run_locally(client, launches, flags, stream, &addresses, counts, err);
}

HOT_PATH bool run_request(opkiln_client *client, const struct request *request, uint32_t flags,
                          const opkiln_stream *stream, int64_t *count, struct error *err)
{
    AUTO(launches_fini) struct launches launches;
    if (!launches_init(&launches, request, err) ||
        (shared_has_retired(&client->heap) && !check_not_retired(client, request, err)))
        return false;
    if (!check_destination(&launches.pipeline, count, err))
        return request_fail(request, NULL, err);
    int64_t unwanted[MAX_OUTPUTS];
    for (int i = 0; count && i < request->program->n_outputs; i++)
        count[i] = 0;
    return run_launches(client, &launches, flags, stream, count ?: unwanted, err);
}

opkiln_status opkiln_run(opkiln_client *client, const opkiln_request *request)
{
    struct error err;
    AUTO(checked_fini) struct checked checked;
    return outcome(convert_request(client, request, NEEDS_DATA, &checked, &err) &&
                       run_request(client, &checked.request, request->flags,
                                   added_field(request, stream), request->count, &err),
                   &err);
}

static bool read_wanted(const opkiln_tensor *result, struct view *wanted, struct error *err)
{
    if (result->dtype && !dtype_is_valid((int)result->dtype))
        return fail(err, ERR_DTYPE, "%d is not a dtype", (int)result->dtype);
    wanted->dtype = (enum dtype)result->dtype;
    wanted->format = (int)result->format;
    snprintf(wanted->reshape_type, sizeof wanted->reshape_type, "%.7s", result->reshape_type);
    return format_is_plain(wanted->format) ||
           view_set_groups(wanted, added_field(result, groups), err);
}

opkiln_status opkiln_infer_outputs(opkiln_client *client, const opkiln_request *request,
                                   opkiln_tensor *results, int64_t shapes[][OPKILN_MAX_RANK],
                                   size_t *n_results)
{
    struct error err;
    AUTO(checked_fini) struct checked checked;
    if (!convert_request(client, request, NEEDS_INPUTS_ONLY, &checked, &err) ||
        !check_results(checked.request.program, results, shapes, n_results, &err))
        return report(&err);
    for (int i = 0; i < checked.request.program->n_outputs; i++)
        if (!read_wanted(tensor_at(results, i), &checked.request.outs[i], &err))
            return report(&err);
    if (!request_expand(&checked.request, &checked.storage, &err))
        return report(&err);
    AUTO(pipeline_fini) struct pipeline pipeline;
    if (!pipeline_make(&pipeline, &checked.request, &err))
        return report(&err);
    describe_results(&pipeline, results, shapes);
    return OPKILN_OK;
}

opkiln_status opkiln_infer(opkiln_client *client, const opkiln_request *request,
                           opkiln_tensor *result, int64_t shape[OPKILN_MAX_RANK])
{
    return opkiln_infer_outputs(client, request, result, (int64_t(*)[OPKILN_MAX_RANK])shape,
                                &(size_t){ 1 });
}

opkiln_status opkiln_updated_inputs(opkiln_client *client, const opkiln_request *request,
                                    int32_t places[OPKILN_MAX_OUTPUTS], size_t *n_outs)
{
    struct error err;
    AUTO(checked_fini) struct checked checked;
    if (!begin_request(client, request, NEEDS_INPUTS_ONLY, &checked, &err) ||
        !require(places, &err) || !require(n_outs, &err))
        return report(&err);
    const struct request *own = &checked.request;
    *n_outs = (size_t)own->program->n_outputs;
    for (int i = 0; i < own->program->n_outputs; i++) {
        int input = own->record ? record_updated_input(own->record, i) : -1;
        places[i] = input < 0 ? -1 : request_place(own, input);
    }
    return OPKILN_OK;
}

void opkiln_set_pool(opkiln_pool *pool)
{
    pool_borrow(pool);
}

void opkiln_set_interrupt(bool (*should_stop)(void))
{
    interrupt_source = should_stop;
}
