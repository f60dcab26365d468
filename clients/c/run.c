#include "clients/c/run.h"

#include "clients/c/convert.h"
#include "clients/c/link.h"
#include "clients/c/served.h"
#include "clients/c/tensor.h"

#include <stdio.h>

struct fetch {
    const struct kernel_key *key;
    struct kernel *kernel;
};

static bool fetch_kernel(struct link *link, void *context, struct error *err)
{
    struct fetch *fetch = context;
    if (!link->is_trusted)
        return fail(err, ERR_PERMISSION,
                    "the daemon belongs to uid %u, so its code may not run here", link->daemon.uid);
    struct text *call = link_begin(link, "GetImage");
    json_put_int(call, "abi", LAUNCH_ABI);
    json_put_base64(call, "key", fetch->key, key_size(fetch->key));
    AUTO(reply_fini) struct reply reply = NO_REPLY;
    if (link_call(link, &reply, err))
        fetch->kernel = kernel_load(fetch->key, reply.fd, err);
    return fetch->kernel != NULL;
}

static COLD struct kernel *ask_for_kernel(opkiln_client *client, const struct kernel_key *key,
                                          struct error *err)
{
    struct fetch fetch = { key };
    if (with_link(client, MAY_START_DAEMON, fetch_kernel, &fetch, err)) {
        pthread_mutex_lock(&client->lock);
        kernel_table_add(&client->kernels, fetch.kernel);
        pthread_mutex_unlock(&client->lock);
    }
    return fetch.kernel;
}

struct kernel *get_kernel(opkiln_client *client, const struct kernel_key *key, struct error *err)
{
    return kernel_table_find(&client->kernels, key) ?: ask_for_kernel(client, key, err);
}

static bool check_destination(const struct request *request, const struct plan *plan,
                              const int64_t *count, struct error *err)
{
    if (plan_compresses(plan))
        return count || fail(err, ERR_ARGUMENT,
                             "the result's length depends on the data, but count is NULL");
    return request->has_outs || fail(err, ERR_ARGUMENT, "out is NULL");
}

static COLD bool check_not_retired(opkiln_client *client, const struct request *request,
                                   struct error *err)
{
    const char *retired = NULL;
    pthread_mutex_lock(&client->lock);
    if (request->has_outs && shared_is_retired(&client->heap, &request->outs[0]))
        retired = request->program->output_names[0];
    for (int i = 0; i < request->program->n_inputs && !retired; i++)
        if (request->inputs[i].kind == INPUT_TENSOR &&
            shared_is_retired(&client->heap, &request->inputs[i].view))
            retired = request->program->input_names[i];
    pthread_mutex_unlock(&client->lock);
    if (!retired)
        return true;
    error_set(err, ERR_BUFFER,
              "its memory is retired, since a run that was to write there missed its deadline; "
              "free it, and allocate anew");
    return request_fail(request, retired, err);
}

static bool run_plan(opkiln_client *client, const struct request *request, const struct plan *plan,
                     uint32_t flags, int64_t *n_true, struct error *err)
{
    struct launch launch;
    if (!launch_init(&launch, plan, request, err))
        return false;
    AUTO_KERNEL struct kernel *kernel = NULL;
    if (!plan_is_empty(plan)) {
        if (!runs_served(client, flags))
            kernel = get_kernel(client, &launch.key, err);
        /* Asked again, since fetching the kernel may have been our first word with the daemon. */
        if (!kernel)
            return runs_served(client, flags) ? served_run(client, request, plan, n_true, err)
                                              : request_fail(request, NULL, err);
    }
    struct addresses addresses;
    addresses_init(&addresses, request);
    struct launch_limits limits = local_limits(client, request, flags);
    return launch_run(&launch, kernel, &addresses, &limits, n_true, err) ||
           request_fail(request, NULL, err);
}

HOT_PATH bool run_request(opkiln_client *client, const struct request *request, uint32_t flags,
                          int64_t *count, struct error *err)
{
    struct plan plan;
    int64_t n_true = 0;
    if (!plan_make(&plan, request, err) ||
        (shared_has_retired(&client->heap) && !check_not_retired(client, request, err)))
        return false;
    if (!check_destination(request, &plan, count, err))
        return request_fail(request, NULL, err);
    bool ok = run_plan(client, request, &plan, flags, &n_true, err);
    if (count)
        *count = plan_compresses(&plan) ? n_true : 0;
    return ok;
}

opkiln_status opkiln_run(opkiln_client *client, const opkiln_request *request)
{
    struct error err;
    struct checked checked;
    return outcome(convert_request(client, request, NEEDS_DATA, &checked, &err) &&
                       run_request(client, &checked.request, request->flags, request->count, &err),
                   &err);
}

opkiln_status opkiln_infer(opkiln_client *client, const opkiln_request *request,
                           opkiln_tensor *result, int64_t shape[OPKILN_MAX_RANK])
{
    struct error err;
    struct checked checked;
    struct plan plan;
    if (!require(result, &err) || !check_struct(result, opkiln_tensor, &err) ||
        !require(shape, &err) ||
        !convert_request(client, request, NEEDS_INPUTS_ONLY, &checked, &err))
        return report(&err);
    if (result->dtype && !dtype_is_valid((int)result->dtype))
        return outcome(fail(&err, ERR_DTYPE, "%d is not a dtype", (int)result->dtype), &err);
    struct view *wanted = &checked.request.outs[0];
    wanted->dtype = (enum dtype)result->dtype;
    wanted->format = (int)result->format;
    snprintf(wanted->reshape_type, sizeof wanted->reshape_type, "%.7s", result->reshape_type);
    if (!plan_make(&plan, &checked.request, &err))
        return report(&err);
    describe_result(&plan, result, shape);
    return OPKILN_OK;
}
