#include "clients/c/run.h"

#include "clients/c/convert.h"
#include "clients/c/link.h"
#include "clients/c/served.h"

#include <inttypes.h>

struct fetch {
    const struct kernel_key *key;
    struct kernel *kernel;
};

static bool fetch_kernel(struct link *link, void *context, struct error *err)
{
    struct fetch *fetch = context;
    if (link->daemon.uid != geteuid())
        return fail(err, ERR_PERMISSION,
                    "the daemon belongs to uid %u, so its code may not run here", link->daemon.uid);
    struct text *call = link_begin(link, "GetImage");
    json_put_int(call, "abi", LAUNCH_ABI);
    json_put_base64(call, "key", fetch->key, key_size(fetch->key));
    AUTO(reply_fini) struct reply reply = NO_REPLY;
    if (link_call(link, &reply, err))
        fetch->kernel = kernel_map(fetch->key, reply.fd, err);
    return fetch->kernel != NULL;
}

struct kernel *get_kernel(opkiln_client *client, const struct kernel_key *key, struct error *err)
{
    struct fetch fetch = { key, kernel_table_find(&client->kernels, key) };
    if (!fetch.kernel && with_link(client, MAY_START_DAEMON, fetch_kernel, &fetch, err)) {
        pthread_mutex_lock(&client->lock);
        kernel_table_add(&client->kernels, fetch.kernel);
        pthread_mutex_unlock(&client->lock);
    }
    return fetch.kernel;
}

bool run_request(opkiln_client *client, const struct request *request, uint32_t flags,
                 struct error *err)
{
    struct plan plan;
    if (!plan_make(&plan, request, err))
        return false;
    if (plan.launch.n_elems == 0)
        return true;
    if (runs_served(client, flags))
        return served_run(client, request, &plan, err);

    AUTO_KERNEL struct kernel *kernel = get_kernel(client, &plan.key, err);
    struct addresses addresses;
    plan_addresses(request, &addresses);
    struct launch_limits limits = { .n_threads = client->n_threads };
    return (kernel && launch_run(&plan.launch, kernel, &addresses, &limits, err)) ||
           request_fail(request, NULL, err);
}

opkiln_status opkiln_run(opkiln_client *client, const opkiln_request *request)
{
    struct error err;
    struct request checked;
    return outcome(convert_request(client, request, NEEDS_DATA, &checked, &err) &&
                       run_request(client, &checked, request->flags, &err),
                   &err);
}

opkiln_status opkiln_infer(opkiln_client *client, const opkiln_request *request,
                           opkiln_dtype *dtype, int64_t *rank, int64_t *shape)
{
    struct error err;
    struct request checked;
    struct plan plan;
    if (!require(dtype, &err) || !require(rank, &err) || !require(shape, &err) ||
        !convert_request(client, request, NEEDS_INPUTS_ONLY, &checked, &err) ||
        !plan_make(&plan, &checked, &err))
        return report(&err);

    const struct shape *result = &plan.result.shape;
    if (result->rank > *rank) {
        error_set(&err, ERR_ARGUMENT, "the result has rank %d, but there is room for %" PRId64,
                  result->rank, *rank);
        return report(&err);
    }
    *dtype = (opkiln_dtype)plan.result.dtype;
    *rank = result->rank;
    memcpy(shape, result->extents, (size_t)result->rank * sizeof *shape);
    return OPKILN_OK;
}
