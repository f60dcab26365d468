/* Opening the file, and keeping it up to date with this build. */
#include "registry/private.h"

#include "base/version.h"
#include "ops/record.h"
#include "registry/spelling.h"

#include <inttypes.h>
#include <malloc.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

extern const char registry_schema[];

/* Entry `n` takes `user_version` from n to n + 1. Once released, an entry never changes. */
static const char *const migrations[] = { registry_schema };

static bool read_version(sqlite3 *db, int64_t *version, struct error *err)
{
    if (!db_finish(db_prepare(db, err, "PRAGMA user_version", ""), version, err))
        return false;
    return (*version >= 0 && *version <= COUNT_OF(migrations)) ||
           fail(err, ERR_VERSION,
                "%s has format %" PRId64 ", from a newer opkiln; this one reads up to %d",
                sqlite3_db_filename(db, "main"), *version, COUNT_OF(migrations));
}

static bool migrate(sqlite3 *db, int64_t version, struct error *err)
{
    for (; version < COUNT_OF(migrations); version++)
        if (!db_exec(db, migrations[version], err))
            return false;
    return true;
}

/* A release whose operators differ may run other records of every catalogue. */
static bool update_builtins(struct registry *registry, struct error *err)
{
    sqlite3 *db = registry->db;
    int64_t digest = (int64_t)XXH3_64bits_withSeed(builtin_records, strlen(builtin_records),
                                                   XXH3_64bits(VERSION, strlen(VERSION)));
    int64_t is_current = 0;
    if (!db_finish(db_prepare(db, err, "SELECT digest = ? FROM catalog WHERE id = ?", "ii", digest,
                              (int64_t)BUILTIN_ID),
                   &is_current, err))
        return false;
    return is_current ||
           (db_exec(db,
                    "UPDATE record SET runnable = NOT runnable WHERE runnable !="
                    " can_run((SELECT canonical FROM definition WHERE record_id = id))",
                    err) &&
            import_builtins(registry, err) &&
            db_finish(db_prepare(db, err, "UPDATE catalog SET digest = ? WHERE id = ?", "ii",
                                 digest, (int64_t)BUILTIN_ID),
                      NULL, err));
}

static const char *value_text(sqlite3_value *value)
{
    const char *text = (const char *)sqlite3_value_text(value);
    return text ? text : "";
}

static void sql_can_run(sqlite3_context *context, int n_arguments, sqlite3_value **arguments)
{
    (void)n_arguments;
    const struct registry *registry = sqlite3_user_data(context);
    struct error why_not;
    bool is_runnable = false;
    sqlite3_result_int(context, registry->check(value_text(arguments[0]), &is_runnable, &why_not) &&
                                    is_runnable);
}

/* How well a spelling names an operator: 0 not at all, and 3 exactly. SoftmaxTik and SoftMaxTik are
 * two operators, and "softmax_tik" fits the first better. */
static void sql_name_fit(sqlite3_context *context, int n_arguments, sqlite3_value **arguments)
{
    (void)n_arguments;
    const char *op_name = value_text(arguments[0]), *spelling = value_text(arguments[1]);
    int fit = op_name_matches(op_name, spelling);
    if (strcmp(op_name, spelling) == 0)
        fit = 3;
    else if (strcmp(name_in_snake_case(op_name).chars, spelling) == 0)
        fit = 2;
    sqlite3_result_int(context, fit);
}

static bool add_function(struct registry *registry, const char *name, int n_arguments,
                         void (*function)(sqlite3_context *, int, sqlite3_value **),
                         struct error *err)
{
    return sqlite3_create_function(registry->db, name, n_arguments, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                                   registry, function, NULL, NULL) == SQLITE_OK ||
           db_fail(registry->db, err);
}

static struct registry *new_connection(const char *path, enum db_access access, struct error *err)
{
    struct registry *registry = calloc(1, sizeof *registry);
    if (!registry) {
        (void)fail_memory(err);
        return NULL;
    }
    if (db_open(path, access, &registry->db, err) &&
        add_function(registry, "name_fit", 2, sql_name_fit, err))
        return registry;
    registry_close(registry);
    return NULL;
}

struct registry *registry_open(const char *path, record_check_fn *check, struct error *err)
{
    struct registry *registry = new_connection(path, DB_WRITE, err);
    if (!registry)
        return NULL;
    registry->check = check;
    db_keep_log_short(registry->db);
    /* The log lets readers go on during an import. Turning it on writes, so the version is first.
     * Closing the database rolls the transaction back. */
    int64_t version = 0;
    if (!read_version(registry->db, &version, err) ||
        !add_function(registry, "can_run", 1, sql_can_run, err) ||
        !db_exec(registry->db,
                 "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
                 "PRAGMA journal_size_limit = 4194304; BEGIN",
                 err) ||
        !migrate(registry->db, version, err) || !update_builtins(registry, err) ||
        !registry_end_change(registry, true, err)) {
        registry_close(registry);
        return NULL;
    }
    return registry;
}

bool registry_end_change(struct registry *registry, bool ok, struct error *err)
{
    ok = ok && db_exec(registry->db, "COMMIT", err);
    if (!ok) /* which itself fails, harmlessly, where SQLite has already done it */
        sqlite3_exec(registry->db, "ROLLBACK", NULL, NULL, NULL);
    /* Changes are rare, and a large one would otherwise stay in the idle daemon's memory. */
    sqlite3_db_release_memory(registry->db);
    malloc_trim(0);
    return ok;
}

struct registry *registry_open_reader(const char *path, struct error *err)
{
    struct registry *registry = new_connection(path, DB_READ, err);
    if (registry &&
        !db_exec(registry->db, "PRAGMA cache_size = -512; PRAGMA temp_store = MEMORY", err))
        registry_close(take(registry));
    return registry;
}

void registry_close(struct registry *registry)
{
    if (registry)
        sqlite3_close(registry->db);
    free(registry);
}

bool registry_begin_reading(struct registry *registry, struct error *err)
{
    return db_exec(registry->db, "BEGIN", err);
}

void registry_end_reading(struct registry *registry)
{
    sqlite3_exec(registry->db, "ROLLBACK", NULL, NULL, NULL);
}
