#include "clients/c/records.h"

#include "clients/c/link.h"
#include "ops/expr/primitive.h"
#include "ops/plan/trial.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { MAX_NAME_BYTES = 255 };

static const char builtin[] = "builtin";

/* The cache */

bool record_name_equal(const struct record_name *a, const struct record_name *b)
{
    return a->is_dynamic == b->is_dynamic && strcmp(a->op, b->op) == 0 &&
           optional_equal(a->catalog, b->catalog) && optional_equal(a->backend, b->backend);
}

static uint64_t hash_of(const struct record_name *name)
{
    uint64_t seed = name->catalog ? XXH3_64bits(name->catalog, strlen(name->catalog)) : 0;
    return XXH3_64bits_withSeed(name->op, strlen(name->op), seed + name->is_dynamic);
}

static bool is_same_record(const struct record *a, const struct record *b)
{
    return strcmp(record_definition(a), record_definition(b)) == 0;
}

struct wanted {
    const struct record_name *name;
    uint64_t generation;         /* or 0 for any */
    const struct record *record; /* or NULL for any */
};

static bool is_wanted(const struct ref *ref, const void *context)
{
    const struct cached_record *entry = CONTAINER_OF(ref, const struct cached_record, ref);
    const struct wanted *wanted = context;
    return (!wanted->generation || entry->generation == wanted->generation) &&
           record_name_equal(&entry->name, wanted->name) &&
           (!wanted->record || is_same_record(entry->record, wanted->record));
}

static struct cached_record *find(opkiln_client *client, struct wanted wanted)
{
    struct ref *found = ref_table_find(client->records, COUNT_OF(client->records),
                                       hash_of(wanted.name), is_wanted, &wanted);
    return found ? CONTAINER_OF(found, struct cached_record, ref) : NULL;
}

static void destroy(struct ref *ref)
{
    struct cached_record *entry = CONTAINER_OF(ref, struct cached_record, ref);
    record_free(entry->record);
    free(entry);
}

/* Notes that this is the record as of `generation`. Takes `*record` if it is a new one. */
static struct cached_record *put(opkiln_client *client, const struct record_name *name,
                                 struct record **record, uint64_t generation, struct error *err)
{
    struct cached_record *entry = find(client, (struct wanted){ name, .record = *record });
    if (entry) {
        entry->generation = generation;
        return entry;
    }
    entry = malloc(sizeof *entry + optional_size(name->op) + optional_size(name->catalog) +
                   optional_size(name->backend));
    if (!entry) {
        (void)fail_memory(err);
        return NULL;
    }
    ref_init(&entry->ref, destroy);
    atomic_init(&entry->generation, generation);
    entry->record = take(*record);
    char *room = entry->texts;
    entry->name.op = optional_copy(&room, name->op);
    entry->name.catalog = optional_copy(&room, name->catalog);
    entry->name.backend = optional_copy(&room, name->backend);
    entry->name.is_dynamic = name->is_dynamic;
    pthread_mutex_lock(&client->lock);
    ref_table_add(client->records, COUNT_OF(client->records), hash_of(name), &entry->ref);
    pthread_mutex_unlock(&client->lock);
    return entry;
}

/* Asking the daemon */

static bool may_be_builtin(const struct record_name *name)
{
    return !name->catalog || strcmp(name->catalog, builtin) == 0;
}

struct fetch {
    const struct record_name *name;
    uint64_t generation;
    struct record *record;
};

static bool ask_for_record(struct link *link, struct fetch *fetch, struct error *err)
{
    struct text *call = link_begin(link, "GetOp");
    json_put_string(call, "op", fetch->name->op);
    if (link->is_stand_in || fetch->name->catalog)
        json_put_string(call, "catalog", fetch->name->catalog ?: builtin);
    if (fetch->name->backend)
        json_put_string(call, "backend", fetch->name->backend);
    json_put_bool(call, "dynamic", fetch->name->is_dynamic);
    AUTO(reply_fini) struct reply reply = NO_REPLY;
    const cJSON *record = NULL;
    if (!link_call(link, &reply, err) ||
        !json_get_object(reply.parameters, "record", REQUIRED, &record, err))
        return false;
    AUTO_TEXT struct text definition = { 0 };
    json_put_tree(&definition, NULL, record);
    if (definition.failed)
        return fail_memory(err);
    fetch->record = record_load(definition.data, err);
    return fetch->record != NULL;
}

/* An older daemon knows the user's records, but not all of this release's own. */
static bool fetch_record(struct link *link, void *context, struct error *err)
{
    struct fetch *fetch = context;
    const struct record_name *name = fetch->name;
    /* Read first, so that a change while we ask leaves the answer marked as old. */
    if (!link->is_stand_in && !link_read_generation(link, &fetch->generation, err))
        return false;
    if (!may_be_builtin(name))
        return ask_for_record(link, fetch, err);
    if (!name->backend && primitive_find(name->op))
        return link_check_release(link, err) && ask_for_record(link, fetch, err);
    if (ask_for_record(link, fetch, err))
        return true;
    if (err->code == ERR_OPERATOR)
        link_check_release(link, err);
    return false;
}

/* Only an upgrade changes a primitive's record, so the kernels of these need not stop with the
 * daemon. */
static struct cached_record *keep_primitive(opkiln_client *client, struct wanted wanted,
                                            uint64_t generation)
{
    AUTO(cached_record_drop) struct cached_record *entry = find(client, wanted);
    if (!entry || !may_be_builtin(wanted.name) || !primitive_find(entry->record->op_name))
        return NULL;
    entry->generation = generation;
    return take(entry);
}

/* With no daemon to ask, the last one's answer holds if we would have seen another one start. */
static struct cached_record *keep_last_answer(opkiln_client *client, struct wanted last)
{
    pthread_mutex_lock(&client->lock);
    bool is_watched = generation_is_on_disk(&client->generation);
    pthread_mutex_unlock(&client->lock);
    return is_watched && last.generation ? find(client, last) : NULL;
}

static COLD struct cached_record *refresh(opkiln_client *client, const struct record_name *name,
                                          struct error *err)
{
    if (strlen(name->op) > MAX_NAME_BYTES) {
        error_set(err, ERR_OPERATOR, "an operator's name has at most %d bytes, not %zu",
                  MAX_NAME_BYTES, strlen(name->op));
        return NULL;
    }
    uint64_t now = generation_read(&client->generation);
    struct wanted last = { name, now & ~(uint64_t)GENERATION_ENDED };
    struct cached_record *entry = name->backend ? NULL : keep_primitive(client, last, now);
    /* A daemon that was started by hand may be about to come back, with options of its own. */
    if (!entry && now & GENERATION_ENDED && !client->generation.file->is_on_demand)
        entry = keep_last_answer(client, last);
    if (entry)
        return entry;

    struct fetch fetch = { name };
    if (with_link(client, MAY_USE_STAND_IN, fetch_record, &fetch, err)) {
        entry = put(client, name, &fetch.record, fetch.generation, err);
        record_free(fetch.record);
    } else if (err->code == ERR_UNAVAILABLE || err->code == ERR_TIMEOUT) {
        entry =
            keep_primitive(client, (struct wanted){ name }, now) ?: keep_last_answer(client, last);
    }
    return entry;
}

struct cached_record *records_peek(opkiln_client *client, const struct record_name *name)
{
    return find(client, (struct wanted){ name, generation_read(&client->generation) });
}

struct cached_record *records_get(opkiln_client *client, const struct record_name *name,
                                  struct error *err)
{
    return records_peek(client, name) ?: refresh(client, name, err);
}

bool records_confirm(opkiln_client *client, struct cached_record *entry, struct error *err)
{
    if (records_is_current(client, entry))
        return true;
    AUTO(cached_record_drop) struct cached_record *current = records_get(client, &entry->name, err);
    if (current ? !is_same_record(current->record, entry->record) : err->code == ERR_OPERATOR)
        return fail(err, ERR_STALE, "the record of %s has changed since the plan was prepared",
                    entry->record->op_name);
    if (current) /* the same one, unless `entry` was displaced from the cache */
        entry->generation = current->generation;
    return current != NULL;
}
