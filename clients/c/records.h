/* Gets records, from the client's cache or from the daemon. Any thread. Private to libopkiln. */
#pragma once

#include "clients/c/client.h"

/* Whether the registry cannot have changed since the entry was fetched. */
static inline bool records_is_current(const opkiln_client *client,
                                      const struct cached_record *entry)
{
    return entry->generation == generation_read(&client->generation);
}

/* The current record if the client has it, or NULL. It never waits. */
const struct cached_record *records_peek(const opkiln_client *client,
                                         const struct record_name *name);

/* The current record, asking the daemon if need be. NULL on failure. */
const struct cached_record *records_get(opkiln_client *client, const struct record_name *name,
                                        struct error *err);
