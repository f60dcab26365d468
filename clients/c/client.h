/* The client object, and the helpers that every public function uses. Private to libopkiln. */
#pragma once

#include "clients/c/generation.h"
#include "clients/c/include/opkiln.h"
#include "clients/c/records.h"
#include "clients/c/shared.h"
#include "proto/address.h"
#include "runtime/kernel_table.h"

#include <pthread.h>

struct opkiln_client {
    struct sockaddr_un address;
    char cpu[32]; /* "" for the daemon's choice */
    bool may_autostart;
    bool trusts_system;
    int n_threads;
    int timeout_ms;
    struct generation generation;
    /* The daemon is another user's and not trusted, so we run none of its code here. */
    atomic_bool must_be_served;
    LIST_ENTRY(opkiln_client) sibling;

    /* Held briefly, and never while waiting for the daemon. Records and kernels are read without.
     */
    pthread_mutex_t lock;
    LIST_HEAD(, link) links;
    struct shared_heap heap;
    LIST_HEAD(, opkiln_set) sets;
    uint64_t last_set_id;
    uint64_t n_sets_freed;
    struct record_cache records;
    struct kernel_table kernels;
};

/* Keeps the message for opkiln_last_error(), and returns the code. */
opkiln_status report(const struct error *err) COLD;

static inline opkiln_status outcome(bool ok, const struct error *err)
{
    return ok ? OPKILN_OK : report(err);
}

#define require(pointer, err) ((pointer) || fail(err, ERR_ARGUMENT, #pointer " is NULL"))

#define END_OF(type, field) (offsetof(type, field) + sizeof(((type *)NULL)->field))

/* The public structs as they were first released. Read any later field with added_field(). */
enum {
    FIRST_SIZE_opkiln_options = END_OF(opkiln_options, timeout_ms),
    FIRST_SIZE_opkiln_tensor = END_OF(opkiln_tensor, reshape_type),
    FIRST_SIZE_opkiln_request = END_OF(opkiln_request, catalog),
    FIRST_SIZE_opkiln_filter = END_OF(opkiln_filter, backend),
    FIRST_SIZE_opkiln_lookup = END_OF(opkiln_lookup, prefer),
};

/* Zero, its default, for a caller that was built before the field was added. */
#define added_field(object, field)                                                                 \
    ((object)->struct_size >= END_OF(typeof(*(object)), field) ? (object)->field : 0)

/* Checks a public struct that starts with its size. An earlier release's is welcome, and so is a
 * later one's as long as the fields that we do not know are zero. */
bool check_struct_size(const void *object, size_t first_size, size_t size, const char *type,
                       struct error *err);

#define check_struct(object, type, err)                                                            \
    ((object)->struct_size == sizeof(type) ||                                                      \
     check_struct_size(object, FIRST_SIZE_##type, sizeof(type), #type, err))
