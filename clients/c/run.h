/* Running a checked request, here or in the daemon. Any thread. Private to libopkiln. */
#pragma once

#include "clients/c/client.h"
#include "runtime/launches.h"

/* `flags` are the request's. */
static inline bool runs_served(const opkiln_client *client, uint32_t flags)
{
    return flags & OPKILN_SERVED ||
           atomic_load_explicit(&client->must_be_served, memory_order_relaxed);
}

static inline struct launch_limits local_limits(const opkiln_client *client,
                                                const struct request *request, uint32_t flags)
{
    return (struct launch_limits){ .n_threads = request->n_threads ?: client->n_threads,
                                   .may_spin = !(flags & OPKILN_NO_SPIN) };
}

bool run_request(opkiln_client *client, const struct request *request, uint32_t flags,
                 int64_t *count, struct error *err);

/* Gives each launch its kernel, which is fetched from the daemon on first use. */
bool load_kernels(opkiln_client *client, struct launches *launches, struct error *err);
