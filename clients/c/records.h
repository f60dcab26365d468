/* The records that a client has fetched, each valid while the generation counter stays as it was
 * then. Any thread. Private to libopkiln. */
#pragma once

#include "clients/c/include/opkiln.h"
#include "ops/record/record.h"

#include <stdatomic.h>

struct record_name {
    const char *op;
    const char *catalog; /* or NULL */
    bool is_dynamic;
};

/* Never freed before the client is, so readers need no lock. A changed record gets a new entry in
 * front of the old, whose generation then never matches again. */
struct cached_record {
    struct cached_record *next;
    _Atomic uint64_t generation;
    struct record *record;
    struct record_name name;
    char texts[];
};

struct record_cache {
    _Atomic(struct cached_record *) buckets[64];
};

/* The current record, asking the daemon only if the registry may have changed. NULL on failure. */
const struct cached_record *records_get(opkiln_client *client, const struct record_name *name,
                                        struct error *err);

void records_fini(struct record_cache *cache);
