/* The state that the methods share across all connections. server.c owns it. Loop thread. */
#pragma once

#include "daemon/kernels/jit.h"
#include "daemon/process/home.h"
#include "daemon/records.h"
#include "daemon/rpc/listener.h"

struct service {
    uv_loop_t loop;
    const struct config *config;
    struct home *home;
    struct records records;
    struct jit jit;
    struct connections connections;
    struct listener listener;

    /* Stops listening, and ends the loop when the calls that clients have sent are answered.
     * `reason` is for the log. */
    void (*stop)(struct service *service, const char *reason);

    int64_t started_ns;
    int64_t n_runs;
    /* From reading a call to writing its reply. */
    struct histogram run_times;
    struct histogram image_times;
};

static inline struct service *service_of(const struct call *call)
{
    return call->connection->context;
}
