#include "daemon/records.h"

#include "daemon/process/log.h"
#include "ops/plan/trial.h"
#include "ops/record/builtin.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* One lookup. It is a task for the registry's thread, and then stays in memory with its answer. */
struct remembered {
    struct records *records;
    struct lookup lookup;
    int64_t user; /* as registry_set_user() takes it */
    struct held_record *held;
    struct records_waiter *waiter;
    struct disk_task task;
    uint64_t n_changes; /* of the registry, when the lookup began */
    struct error err;
    char names[];
};

static struct held_record *held_record_new(const char *definition, struct error *err)
{
    AUTO_FREE struct held_record *held = malloc(sizeof *held);
    if (!held) {
        (void)fail_memory(err);
        return NULL;
    }
    *held = (struct held_record){ record_load(definition, err), 1 };
    return held->record ? take(held) : NULL;
}

void held_record_unref(struct held_record *held)
{
    if (held && --held->n_references == 0) {
        record_free(held->record);
        free(held);
    }
}

static void forget(struct remembered **slot)
{
    if (*slot)
        held_record_unref((*slot)->held);
    free(take(*slot));
}

struct path records_path(const struct records *records)
{
    return records->is_in_memory ? (struct path){ REGISTRY_IN_MEMORY }
                                 : home_path(records->home, "registry.db");
}

static bool add_builtin(struct records *records, const char *definition, struct error *err)
{
    struct held_record **builtins = reallocarray(records->builtins, (size_t)records->n_builtins + 1,
                                                 sizeof(struct held_record *));
    if (!builtins)
        return fail_memory(err);
    records->builtins = builtins;
    builtins[records->n_builtins] = held_record_new(definition, err);
    if (!builtins[records->n_builtins])
        return false;
    records->n_builtins++;
    return true;
}

/* Only the primitives' records, which come first. A user may have taken any other one's name. Off
 * the loop thread they cannot be kept, and this only shows that they can be read. */
static bool read_builtins(struct records *records, const char *path, bool keeps_them,
                          struct error *err)
{
    struct filter all = { BUILTIN_CATALOG, .dynamic_shape = WANT_EITHER, .runnable = WANT_EITHER };
    struct listing *listing = listing_new(path, DAEMONS_OWN_USER, &all, LIST_CANONICAL, err);
    const char *definition = "";
    bool ok = listing != NULL;
    for (int i = 0; ok && definition && i < builtin_n_primitives(); i++)
        ok = listing_next(listing, &definition, err) &&
             (!definition || !keeps_them || add_builtin(records, definition, err));
    listing_free(listing);
    return ok;
}

/* A private daemon reads the file without locks, since its writer may be on another machine. So a
 * copy counts only if the file stayed as it was. */
static struct registry *copy_to_memory(struct home *home, const char *path, struct error *err)
{
    enum { MAX_TRIES = 100 };
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        struct registry *registry = registry_open_in_memory(path, err);
        if (!home_state_has_changed(home))
            return registry;
        registry_close(registry);
    }
    error_set(err, ERR_UNAVAILABLE, "%s keeps changing while it is read", path);
    return NULL;
}

static void disconnect(struct records *records)
{
    for (int lane = 0; lane < N_LANES; lane++)
        registry_close(take(records->connections[lane]));
}

/* Takes over the writer, which is NULL if it could not be opened. */
static bool connect_lanes(struct records *records, struct registry *writer, bool is_at_start,
                          struct error *err)
{
    bool ok = (records->connections[LANE_CHANGE] = writer) != NULL;
    for (int lane = 0; ok && lane < LANE_CHANGE; lane++) {
        records->connections[lane] = registry_open_reader(records_path(records).chars, err);
        ok = records->connections[lane] != NULL;
    }
    ok = ok && read_builtins(records, records_path(records).chars, is_at_start, err);
    if (!ok)
        disconnect(records);
    return ok;
}

static bool reconnect(struct records *records, struct error *err)
{
    bool is_unwritable;
    if (records->is_in_memory) {
        *err = records->problem;
        return false;
    }
    disconnect(records);
    return connect_lanes(records, registry_open(records_path(records).chars, &is_unwritable, err),
                         false, err);
}

static struct registry *open_writer(struct records *records, struct error *err)
{
    struct home *home = records->home;
    struct path path = records_path(records);
    records->problem = home->state_problem;
    if (home->state == STATE_WRITABLE) {
        bool is_unwritable = false;
        struct registry *registry = registry_open(path.chars, &is_unwritable, err);
        if (registry || !is_unwritable)
            return registry;
        records->problem = *err;
    }
    records->is_in_memory = true;
    return copy_to_memory(home, home->state == STATE_ABSENT ? NULL : path.chars, err);
}

/* Nobody can have replaced these, so they run even when the registry cannot be read. */
static bool make_builtins(struct records *records, struct error *err)
{
    struct registry *empty = registry_open_in_memory(NULL, err);
    bool ok = empty && read_builtins(records, REGISTRY_IN_MEMORY, true, err);
    registry_close(empty);
    return ok;
}

bool records_init(struct records *records, uv_loop_t *loop, struct home *home, struct error *err)
{
    static const char *const names[N_LANES] = { "opkiln-lookup", "opkiln-query", "opkiln-change" };
    records->home = home;
    records->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    if (!connect_lanes(records, open_writer(records, err), true, err)) {
        bool is_by_hand = !home->config->detach && home->config->listener < 0;
        if (is_by_hand || err->code == ERR_MEMORY)
            return false;
        log_line(LEVEL_WARNING, "waiting for a restore: %s", err->message);
        if (records->is_in_memory)
            records->problem = *err;
        if (!make_builtins(records, err))
            return false;
    }
    for (int lane = 0; lane < N_LANES; lane++)
        if (!disk_init(&records->lanes[lane], loop, names[lane], records, err))
            return false;
    return true;
}

/* A file that could not be opened is tried again, since someone may have moved it away. */
struct registry *records_enter(struct records *records, enum lane lane, struct error *err)
{
    for (;;) {
        pthread_rwlock_rdlock(&records->lock);
        if (records->connections[lane])
            return records->connections[lane];
        pthread_rwlock_unlock(&records->lock);
        pthread_rwlock_wrlock(&records->lock);
        bool ok = records->connections[lane] || reconnect(records, err);
        pthread_rwlock_unlock(&records->lock);
        if (!ok) {
            err->code = err->code == ERR_MEMORY ? ERR_MEMORY : ERR_UNAVAILABLE;
            return NULL;
        }
    }
}

void records_leave(struct records *records)
{
    pthread_rwlock_unlock(&records->lock);
}

bool records_restore(struct records *records, const struct backup_file *file,
                     struct backup_totals *totals, bool *was_replaced, struct error *err)
{
    struct path path = records_path(records);
    /* Opening the registry clears away a staged copy, so no other lane may try that meanwhile. */
    struct registry *writer = records_enter(records, LANE_CHANGE, err);
    if (!writer)
        pthread_rwlock_wrlock(&records->lock);
    struct registry *staged = registry_stage(path.chars, file, totals, err);
    bool is_sound = staged && writer && registry_is_sound(writer, err);
    *was_replaced = staged && !is_sound && err->code != ERR_MEMORY;
    bool ok = is_sound && registry_overwrite(writer, staged, err);
    if (*was_replaced) {
        if (writer) {
            records_leave(records);
            pthread_rwlock_wrlock(&records->lock);
        }
        registry_close(take(staged));
        ok = registry_appoint(path.chars, err) && reconnect(records, err);
    }
    registry_unstage(staged, path.chars);
    records_leave(records);
    return ok;
}

void records_close(struct records *records)
{
    for (int lane = 0; lane < N_LANES; lane++)
        if (records->lanes[lane].store)
            disk_close(&records->lanes[lane]);
    disconnect(records);
    for (int i = 0; i < N_REMEMBERED; i++)
        forget(&records->remembered[i]);
    for (int i = 0; i < records->n_builtins; i++)
        held_record_unref(records->builtins[i]);
    free(records->builtins);
}

struct held_record *records_find_builtin(const struct records *records, const char *catalog,
                                         const char *op, bool is_dynamic)
{
    if (catalog && strcmp(catalog, BUILTIN_CATALOG) != 0)
        return NULL;
    struct held_record *first = NULL;
    for (int i = 0; i < records->n_builtins; i++) {
        struct held_record *held = records->builtins[i];
        if (!op_name_matches(held->record->op_name, op))
            continue;
        if (!is_dynamic || held->record->dynamic_shape)
            return held;
        first = first ? first : held;
    }
    return first;
}

static struct remembered **slot_of(struct records *records, int64_t user,
                                   const struct lookup *lookup)
{
    uint64_t seed = lookup->catalog ? XXH3_64bits(lookup->catalog, strlen(lookup->catalog)) : 0;
    uint64_t hash = XXH3_64bits_withSeed(lookup->op, strlen(lookup->op),
                                         seed + 2 * (uint64_t)user + lookup->is_dynamic);
    return &records->remembered[hash % N_REMEMBERED];
}

static bool is_same_lookup(const struct lookup *a, const struct lookup *b)
{
    return a->is_dynamic == b->is_dynamic && strcmp(a->op, b->op) == 0 &&
           optional_equal(a->catalog, b->catalog) && optional_equal(a->backend, b->backend);
}

static void look_up(struct disk_task *task, void *records)
{
    struct remembered *entry = CONTAINER_OF(task, struct remembered, task);
    AUTO_TEXT struct text definition = { 0 };
    struct registry *registry = records_enter(records, LANE_LOOKUP, &entry->err);
    if (!registry)
        return;
    registry_set_user(registry, entry->user);
    if (registry_begin_reading(registry, &entry->err) &&
        registry_find(registry, &entry->lookup, &definition, &entry->err))
        entry->held = held_record_new(definition.data, &entry->err);
    registry_end_reading(registry);
    records_leave(records);
}

static void on_looked_up(struct disk_task *task)
{
    struct remembered *entry = CONTAINER_OF(task, struct remembered, task);
    entry->waiter->done(entry->waiter, entry->held, entry->held ? NULL : &entry->err);
    /* If the registry changed during the lookup, the answer is right for this call but may be out
     * of date for later ones, so it is not kept. */
    if (entry->held && entry->n_changes == entry->records->n_changes) {
        struct remembered **slot = slot_of(entry->records, entry->user, &entry->lookup);
        forget(slot);
        *slot = entry;
    } else {
        forget(&entry);
    }
}

void records_get(struct records *records, const struct user *user, struct lookup lookup,
                 struct records_waiter *waiter)
{
    struct held_record *held = lookup.backend ? NULL
                                              : records_find_builtin(records, lookup.catalog,
                                                                     lookup.op, lookup.is_dynamic);
    const struct remembered *known = held ? NULL : *slot_of(records, user->registry_user, &lookup);
    if (known && known->user == user->registry_user && is_same_lookup(&known->lookup, &lookup))
        held = known->held;
    if (held) {
        waiter->done(waiter, held, NULL);
        return;
    }

    struct remembered *entry =
        malloc(sizeof *entry + optional_size(lookup.op) + optional_size(lookup.catalog) +
               optional_size(lookup.backend));
    if (!entry) {
        struct error err;
        (void)fail_memory(&err);
        waiter->done(waiter, NULL, &err);
        return;
    }
    *entry = (struct remembered){ records,
                                  lookup,
                                  user->registry_user,
                                  .waiter = waiter,
                                  .task = { look_up, on_looked_up },
                                  .n_changes = records->n_changes };
    char *room = entry->names;
    entry->lookup.op = optional_copy(&room, lookup.op);
    entry->lookup.catalog = optional_copy(&room, lookup.catalog);
    entry->lookup.backend = optional_copy(&room, lookup.backend);
    disk_submit(&records->lanes[LANE_LOOKUP], &entry->task, user->uid);
}

bool records_changed(struct records *records, struct error *err)
{
    records->n_changes++;
    for (int i = 0; i < N_REMEMBERED; i++)
        forget(&records->remembered[i]);
    return generation_raise(&records->home->generation, err);
}
