/* The client object. open.c makes and ends one. Private to libopkiln. */
#pragma once

#include "clients/c/checks.h"
#include "clients/c/generation.h"
#include "clients/c/reach.h"
#include "clients/c/shared.h"
#include "runtime/kernel_table.h"

#include <pthread.h>

enum { MAX_CACHED_PLANS = 256, MAX_CACHED_RECORDS = 2048 };

struct opkiln_client {
    struct reach reach;
    char cpu[32]; /* "" for the daemon's choice */
    bool trusts_system;
    int n_threads;
    int timeout_ms;
    struct generation generation;
    /* The daemon is another user's and not trusted, so we run none of its code here. */
    atomic_bool must_be_served;
    LIST_ENTRY(opkiln_client) sibling;

    /* Held briefly, and never while waiting for the daemon. The caches are read without it. */
    pthread_mutex_t lock;
    LIST_HEAD(, link) links;
    struct shared_heap heap;
    LIST_HEAD(, opkiln_set) sets;
    uint64_t last_set_id;
    uint64_t n_sets_freed;
    struct shelf records[MAX_CACHED_RECORDS / SHELF_PLACES];
    struct kernel_table kernels;
    /* The plan cache (plan_cache.c), and the hashes of requests that it has met just once. */
    struct shelf plans[MAX_CACHED_PLANS / SHELF_PLACES];
    _Atomic uint32_t met_once[MAX_CACHED_PLANS];
};
