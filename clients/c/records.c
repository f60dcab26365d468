#include "clients/c/records.h"

#include "clients/c/link.h"
#include "ops/expr/primitive.h"
#include "ops/record/parse.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { MAX_NAME_BYTES = 255 };

struct fetch {
    const struct record_name *name;
    uint64_t generation;
    struct record *record;
};

static bool fetch_record(struct link *link, void *context, struct error *err)
{
    struct fetch *fetch = context;
    /* Read first, so that a change while we ask leaves the answer marked as old. */
    fetch->generation = generation_read(&link->client->generation);
    struct text *call = link_begin(link, "GetOp");
    json_put_string(call, "op", fetch->name->op);
    if (fetch->name->catalog)
        json_put_string(call, "catalog", fetch->name->catalog);
    json_put_bool(call, "dynamic", fetch->name->is_dynamic);
    AUTO(reply_fini) struct reply reply = NO_REPLY;
    const cJSON *record = NULL;
    if (!link_call(link, &reply, err) ||
        !json_get_object(reply.parameters, "record", REQUIRED, &record, err))
        return false;
    AUTO_FREE char *definition = cJSON_PrintUnformatted(record);
    if (!definition)
        return fail_memory(err);
    fetch->record = record_parse(definition, err);
    return fetch->record != NULL;
}

static bool is_same_name(const struct record_name *a, const struct record_name *b)
{
    return a->is_dynamic == b->is_dynamic && strcmp(a->op, b->op) == 0 &&
           (a->catalog && b->catalog ? strcmp(a->catalog, b->catalog) == 0
                                     : a->catalog == b->catalog);
}

static struct cached_record *find(_Atomic(struct cached_record *) *bucket,
                                  const struct record_name *name)
{
    struct cached_record *entry = atomic_load_explicit(bucket, memory_order_acquire);
    while (entry && !is_same_name(&entry->name, name))
        entry = entry->next;
    return entry;
}

/* With the client's lock held. Takes the fetched record if it is a new one. */
static struct cached_record *publish(_Atomic(struct cached_record *) *bucket, struct fetch *fetch)
{
    struct cached_record *entry = find(bucket, fetch->name);
    if (entry && strcmp(record_definition(entry->record), record_definition(fetch->record)) == 0) {
        entry->generation = fetch->generation;
        return entry;
    }
    const struct record_name *name = fetch->name;
    size_t op_size = strlen(name->op) + 1,
           catalog_size = name->catalog ? strlen(name->catalog) + 1 : 0;
    entry = malloc(sizeof *entry + op_size + catalog_size);
    if (entry) {
        entry->next = *bucket;
        atomic_init(&entry->generation, fetch->generation);
        entry->record = take(fetch->record);
        entry->name = (struct record_name){
            memcpy(entry->texts, name->op, op_size),
            name->catalog ? memcpy(entry->texts + op_size, name->catalog, catalog_size) : NULL,
            name->is_dynamic
        };
        *bucket = entry;
    }
    return entry;
}

/* Only an upgrade changes a built-in record, so the kernels of these need not stop with the daemon.
 */
static const struct cached_record *keep_if_builtin(struct cached_record *entry, uint64_t generation,
                                                   const struct error *err)
{
    if (!entry || (err->code != ERR_UNAVAILABLE && err->code != ERR_TIMEOUT) ||
        (entry->name.catalog && strcmp(entry->name.catalog, "builtin") != 0) ||
        !op_find(entry->record->op_name))
        return NULL;
    entry->generation = generation;
    return entry;
}

static COLD const struct cached_record *refresh(opkiln_client *client,
                                                _Atomic(struct cached_record *) *bucket,
                                                const struct record_name *name, struct error *err)
{
    struct fetch fetch = { name, generation_read(&client->generation) };
    if (!with_link(client, MAY_START_DAEMON, fetch_record, &fetch, err))
        return keep_if_builtin(find(bucket, name), fetch.generation, err);
    pthread_mutex_lock(&client->lock);
    const struct cached_record *entry = publish(bucket, &fetch);
    pthread_mutex_unlock(&client->lock);
    record_free(fetch.record);
    if (!entry)
        (void)fail_memory(err);
    return entry;
}

const struct cached_record *records_get(opkiln_client *client, const struct record_name *name,
                                        struct error *err)
{
    size_t length = strlen(name->op);
    if (length > MAX_NAME_BYTES) {
        error_set(err, ERR_OPERATOR, "an operator's name has at most %d bytes, not %zu",
                  MAX_NAME_BYTES, length);
        return NULL;
    }
    struct record_cache *cache = &client->records;
    _Atomic(struct cached_record *) *bucket =
        &cache->buckets[XXH3_64bits(name->op, length) % COUNT_OF(cache->buckets)];
    const struct cached_record *entry = find(bucket, name);
    if (entry && entry->generation == generation_read(&client->generation))
        return entry;
    return refresh(client, bucket, name, err);
}

void records_fini(struct record_cache *cache)
{
    for (int i = 0; i < COUNT_OF(cache->buckets); i++) {
        for (struct cached_record *entry = cache->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            record_free(entry->record);
            free(entry);
        }
    }
}
