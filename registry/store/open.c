/* Opening the file, and keeping it up to date with this build. */
#include "registry/store/private.h"

#include "base/version.h"
#include "ops/record/record.h"
#include "registry/read/spelling.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

extern const char registry_schema[];

/* Entry `n` takes `user_version` from n to n + 1. Once released, an entry never changes. */
static const char *const migrations[] = { registry_schema };

static bool fail_damaged(sqlite3 *db, const char *sign, struct error *err)
{
    return fail(err, ERR_SYSTEM,
                "%s is damaged (%.200s), and is left as it is; stop the daemon, then restore the "
                "file or move it away",
                sqlite3_db_filename(db, "main"), sign);
}

int64_t record_digest(const char *text)
{
    return (int64_t)(XXH3_64bits(text, strlen(text)) | 1);
}

bool record_verify(sqlite3_stmt *row, int column, struct error *err)
{
    sqlite3 *db = sqlite3_db_handle(row);
    if (record_digest(db_text(row, column)) == sqlite3_column_int64(row, column + 1))
        return true;
    return sqlite3_errcode(db) == SQLITE_NOMEM
               ? fail_memory(err)
               : fail_damaged(db, "a record does not match its checksum", err);
}

static bool verify_pages(sqlite3 *db, struct error *err)
{
    AUTO(db_finalize) sqlite3_stmt *row = db_prepare(db, err, "PRAGMA integrity_check(1)", "");
    bool has_row;
    return db_step(row, &has_row, err) &&
           (strcmp(db_text(row, 0), "ok") == 0 ||
            (sqlite3_errcode(db) == SQLITE_NOMEM ? fail_memory(err)
                                                 : fail_damaged(db, db_text(row, 0), err)));
}

static bool verify_records(sqlite3 *db, struct error *err)
{
    AUTO(db_finalize) sqlite3_stmt *rows = db_prepare(
        db, err, "SELECT canonical, digest FROM record LEFT JOIN definition ON record_id = id", "");
    bool has_row;
    while (db_step(rows, &has_row, err))
        if (!has_row || !record_verify(rows, 0, err))
            return !has_row;
    return false;
}

/* It reads every page, so it waits for the first change and does not slow the daemon's start. */
static bool verify_file(struct registry *registry, struct error *err)
{
    if (!registry->is_verified)
        registry->is_verified =
            verify_pages(registry->db, err) && verify_records(registry->db, err);
    return registry->is_verified;
}

static bool read_version(sqlite3 *db, int64_t *version, struct error *err)
{
    if (!db_finish(db_prepare(db, err, "PRAGMA user_version", ""), version, err))
        return false;
    return (*version >= 0 && *version <= COUNT_OF(migrations)) ||
           fail(err, ERR_VERSION,
                "%s has format %" PRId64 ", from a newer opkiln; this one reads up to %d",
                sqlite3_db_filename(db, "main"), *version, COUNT_OF(migrations));
}

static bool migrate(struct registry *registry, int64_t version, struct error *err)
{
    registry->is_verified |= version == 0; /* there is nothing in it yet */
    for (; version < COUNT_OF(migrations); version++)
        if (!verify_file(registry, err) || !db_exec(registry->db, migrations[version], err))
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
           (verify_file(registry, err) &&
            db_exec(db,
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

static struct registry *registry_new(record_check_fn *check, struct error *err)
{
    struct registry *registry = calloc(1, sizeof *registry);
    if (!registry) {
        (void)fail_memory(err);
        return NULL;
    }
    registry->check = check;
    registry_set_user(registry, DAEMONS_OWN_USER);
    return registry;
}

/* In place of any file that it has open. */
static bool connect_to(struct registry *registry, const char *path, enum db_access access,
                       struct error *err)
{
    sqlite3_close(registry->db);
    return db_open(path, access, &registry->db, err) &&
           add_function(registry, "name_fit", 2, sql_name_fit, err) &&
           (!registry->check || add_function(registry, "can_run", 1, sql_can_run, err));
}

/* On failure, closing the database rolls the transaction back. */
static bool bring_up_to_date(struct registry *registry, int64_t version, struct error *err)
{
    return db_exec(registry->db, "PRAGMA foreign_keys = ON; BEGIN", err) &&
           migrate(registry, version, err) && update_builtins(registry, err) &&
           db_exec(registry->db, "COMMIT", err);
}

static bool sync_folder_of(const char *path, struct error *err)
{
    char copy[PATH_MAX + 64];
    snprintf(copy, sizeof copy, "%s", path);
    AUTO_CLOSE int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (folder >= 0 && (fsync(folder) == 0 || errno == EINVAL)) ||
           fail_errno(err, "sync the folder of %s", path);
}

/* The file appears whole, so one that is empty can only have been damaged. */
static bool create_file(struct registry *registry, const char *path, struct error *err)
{
    char draft[PATH_MAX + 64], log[sizeof draft], orphan[sizeof draft];
    snprintf(draft, sizeof draft, "%s.new", path);
    snprintf(log, sizeof log, "%s-wal", path);
    snprintf(orphan, sizeof orphan, "%s-wal.orphan", path);
    unlink(draft);
    rename(log, orphan); /* of a registry that was moved away; SQLite would apply it to this one */
    bool ok =
        connect_to(registry, draft, DB_WRITE, err) &&
        db_exec(registry->db, "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = FULL", err) &&
        bring_up_to_date(registry, 0, err) &&
        (rename(draft, path) == 0 || fail_errno(err, "create %s", path)) &&
        sync_folder_of(path, err);
    unlink(draft);
    return ok;
}

static bool read_stored_version(sqlite3 *db, int64_t *version, struct error *err)
{
    return read_version(db, version, err) && (*version > 0 || fail_damaged(db, "it is empty", err));
}

static bool open_file(struct registry *registry, const char *path, struct error *err)
{
    int64_t version = 0;
    if (!connect_to(registry, path, DB_WRITE, err))
        return false;
    db_keep_log_short(registry->db);
    /* The log lets readers go on during an import. Turning it on writes, so the version is first.
     */
    return read_stored_version(registry->db, &version, err) &&
           db_exec(registry->db,
                   "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                   "PRAGMA journal_size_limit = 4194304",
                   err) &&
           bring_up_to_date(registry, version, err);
}

static bool is_absent(const char *path)
{
    return !path || (access(path, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR));
}

struct registry *registry_open(const char *path, record_check_fn *check, bool *is_unwritable,
                               struct error *err)
{
    struct registry *registry = registry_new(check, err);
    bool is_new = is_absent(path);
    if (registry && (!is_new || create_file(registry, path, err)) && open_file(registry, path, err))
        return registry;
    *is_unwritable = registry && (is_new || db_is_unwritable(registry->db));
    registry_close(registry);
    return NULL;
}

struct registry *registry_open_in_memory(const char *path, record_check_fn *check,
                                         struct error *err)
{
    struct registry *registry = registry_new(check, err);
    if (!registry)
        return NULL;
    sqlite3 *file = NULL;
    int64_t version = 0;
    bool ok = connect_to(registry, REGISTRY_IN_MEMORY, DB_WRITE, err) &&
              (is_absent(path) ||
               (db_open(path, DB_FROZEN, &file, err) && read_stored_version(file, &version, err) &&
                db_exec(file, "VACUUM INTO '" REGISTRY_IN_MEMORY "'", err))) &&
              db_exec(registry->db, "PRAGMA temp_store = MEMORY", err) &&
              bring_up_to_date(registry, version, err);
    sqlite3_close(file);
    if (!ok)
        registry_close(take(registry));
    return registry;
}

void registry_set_user(struct registry *registry, int64_t user)
{
    if (user == DAEMONS_OWN_USER)
        memcpy(registry->user_catalog, USER_CATALOG, sizeof USER_CATALOG);
    else
        snprintf(registry->user_catalog, sizeof registry->user_catalog, USER_CATALOG ":%" PRId64,
                 user);
}

bool registry_begin_change(struct registry *registry, struct error *err)
{
    db_roll_back(registry->db);
    return verify_file(registry, err) && db_exec(registry->db, "BEGIN IMMEDIATE", err);
}

bool registry_end_change(struct registry *registry, bool ok, struct error *err)
{
    ok = ok && db_exec(registry->db, "COMMIT", err);
    if (!ok)
        db_roll_back(registry->db);
    /* Changes are rare, and a large one would otherwise stay in the idle daemon's memory. */
    sqlite3_db_release_memory(registry->db);
    malloc_trim(0);
    return ok;
}

struct registry *registry_open_reader(const char *path, struct error *err)
{
    struct registry *registry = registry_new(NULL, err);
    if (registry &&
        !(connect_to(registry, path, DB_READ, err) &&
          db_exec(registry->db, "PRAGMA cache_size = -512; PRAGMA temp_store = MEMORY", err)))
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
    db_roll_back(registry->db);
    return db_exec(registry->db, "BEGIN", err);
}

void registry_end_reading(struct registry *registry)
{
    db_roll_back(registry->db);
}
