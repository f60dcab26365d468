/* Gets records, from the client's cache or from the daemon. A cached record is current while the
 * generation reads as it did when the record was fetched. Any thread. Private to libopkiln. */
#pragma once

#include "clients/c/client.h"
#include "ops/record/record.h"

struct record_name {
    const char *op;
    const char *catalog; /* or NULL */
    const char *backend; /* or NULL */
    bool is_dynamic;
};

bool record_name_equal(const struct record_name *a, const struct record_name *b);

/* A changed record gets a new one. The old one lasts until it is displaced from the cache, and
 * every run and plan that has it has ended. */
struct cached_record {
    struct ref ref;
    _Atomic uint64_t generation;
    struct record *record;
    struct record_name name;
    char texts[];
};

static inline void cached_record_drop(struct cached_record **entry)
{
    if (*entry)
        ref_drop(&take(*entry)->ref);
}

/* Whether the registry cannot have changed since the entry was fetched. */
static inline bool records_is_current(const opkiln_client *client,
                                      const struct cached_record *entry)
{
    return entry->generation == generation_read(&client->generation);
}

/* A reference to the current record if the client has it, or NULL. It never waits. */
struct cached_record *records_peek(opkiln_client *client, const struct record_name *name);

/* The same, but it asks the daemon if need be. NULL on failure. */
struct cached_record *records_get(opkiln_client *client, const struct record_name *name,
                                  struct error *err);

/* Fails with ERR_STALE unless the entry's name still finds the same record. */
bool records_confirm(opkiln_client *client, struct cached_record *entry, struct error *err);
