#include "registry/store/connection.h"

#include "ops/plan/trial.h"
#include "registry/store/glob.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

bool fail_damaged(sqlite3 *db, const char *sign, struct error *err)
{
    return fail(err, ERR_SYSTEM, "%s is damaged (%.200s)" DAMAGE_ADVICE,
                sqlite3_db_filename(db, "main"), sign);
}

int64_t record_digest(const char *text)
{
    return (int64_t)(XXH3_64bits(text, strlen(text)) | 1);
}

bool record_verify(sqlite3_stmt *query, int column, struct error *err)
{
    sqlite3 *db = sqlite3_db_handle(query);
    if (record_digest(db_text(query, column)) == sqlite3_column_int64(query, column + 1))
        return true;
    return sqlite3_errcode(db) == SQLITE_NOMEM
               ? fail_memory(err)
               : fail_damaged(db, "a record does not match its checksum", err);
}

static bool verify_pages(sqlite3 *db, struct error *err)
{
    AUTO(db_finalize) sqlite3_stmt *query = db_prepare(db, err, "PRAGMA integrity_check(1)", "");
    bool has_result;
    return db_step(query, &has_result, err) &&
           (strcmp(db_text(query, 0), "ok") == 0 ||
            (sqlite3_errcode(db) == SQLITE_NOMEM ? fail_memory(err)
                                                 : fail_damaged(db, db_text(query, 0), err)));
}

static bool verify_records(sqlite3 *db, struct error *err)
{
    AUTO(db_finalize) sqlite3_stmt *query = db_prepare(
        db, err, "SELECT canonical, digest FROM record LEFT JOIN definition ON record_id = id", "");
    bool has_result;
    while (db_step(query, &has_result, err))
        if (!has_result || !record_verify(query, 0, err))
            return !has_result;
    return false;
}

bool registry_verify(struct registry *registry, struct error *err)
{
    if (!registry->is_verified)
        registry->is_verified =
            verify_pages(registry->db, err) && verify_records(registry->db, err);
    return registry->is_verified;
}

static const char *value_text(sqlite3_value *value)
{
    const char *text = (const char *)sqlite3_value_text(value);
    return text ? text : "";
}

static void sql_can_run(sqlite3_context *context, int n_arguments, sqlite3_value **arguments)
{
    (void)n_arguments;
    struct error why_not;
    bool is_runnable = false;
    sqlite3_result_int(context,
                       record_check_definition(value_text(arguments[0]), &is_runnable, &why_not) &&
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

static void sql_glob_matches(sqlite3_context *context, int n_arguments, sqlite3_value **arguments)
{
    (void)n_arguments;
    sqlite3_result_int(context, glob_matches(value_text(arguments[0]), value_text(arguments[1])));
}

static void sql_glob_matches_operator(sqlite3_context *context, int n_arguments,
                                      sqlite3_value **arguments)
{
    (void)n_arguments;
    sqlite3_result_int(context,
                       glob_matches_operator(value_text(arguments[0]), value_text(arguments[1])));
}

static bool add_function(struct registry *registry, const char *name, int n_arguments,
                         void (*function)(sqlite3_context *, int, sqlite3_value **),
                         struct error *err)
{
    return sqlite3_create_function(registry->db, name, n_arguments, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                                   NULL, function, NULL, NULL) == SQLITE_OK ||
           db_fail(registry->db, err);
}

struct registry *registry_new(struct error *err)
{
    struct registry *registry = calloc(1, sizeof *registry);
    if (!registry) {
        (void)fail_memory(err);
        return NULL;
    }
    registry_set_user(registry, DAEMONS_OWN_USER);
    return registry;
}

bool registry_connect(struct registry *registry, const char *path, enum db_access access,
                      struct error *err)
{
    sqlite3_close(registry->db);
    return db_open(path, access, &registry->db, err) &&
           add_function(registry, "name_fit", 2, sql_name_fit, err) &&
           add_function(registry, "glob_matches", 2, sql_glob_matches, err) &&
           add_function(registry, "glob_matches_operator", 2, sql_glob_matches_operator, err) &&
           add_function(registry, "can_run", 1, sql_can_run, err);
}

void registry_set_user(struct registry *registry, int64_t user)
{
    if (user == DAEMONS_OWN_USER)
        memcpy(registry->user_catalog, USER_CATALOG, sizeof USER_CATALOG);
    else
        snprintf(registry->user_catalog, sizeof registry->user_catalog, USER_CATALOG ":%" PRId64,
                 user);
}

static const char *log_of(const struct registry *registry)
{
    return sqlite3_filename_wal(sqlite3_db_filename(registry->db, "main"));
}

bool registry_hold_file(struct registry *registry, const char *path, struct error *err)
{
    if (stat(path, &registry->file) < 0 || stat(log_of(registry), &registry->log) < 0)
        return fail_errno(err, "find %s and its log", path);
    registry->path = strdup(path);
    return registry->path || fail_memory(err);
}

static bool is_still_at(const char *path, const struct stat *held, struct stat *found)
{
    return stat(path, found) == 0 && found->st_dev == held->st_dev && found->st_ino == held->st_ino;
}

/* If a file has lost its name, the log's commits go into the file that they belong to. The log may
 * be what has gone, and if it has not, SQLite would apply it to any file that takes the name. */
static bool check_in_place(struct registry *registry, struct stat *file, struct error *err)
{
    struct stat log;
    const char *lost = !is_still_at(registry->path, &registry->file, file)    ? registry->path
                       : !is_still_at(log_of(registry), &registry->log, &log) ? log_of(registry)
                                                                              : NULL;
    if (!lost)
        return true;
    db_roll_back(registry->db);
    db_empty_log(registry->db);
    return fail(err, ERR_SYSTEM,
                "%s was removed or replaced under the daemon, so a change would not last; run "
                "'opkiln stop', and the next daemon takes what is there now",
                lost);
}

/* A file that someone else has written to, as `cp` does, is looked through again. */
bool registry_may_change(struct registry *registry, struct error *err)
{
    struct stat file;
    db_roll_back(registry->db);
    if (!check_in_place(registry, &file, err))
        return false;
    registry->is_verified &=
        memcmp(&file.st_ctim, &registry->file.st_ctim, sizeof file.st_ctim) == 0;
    sqlite3_db_release_memory(registry->db);
    return registry_verify(registry, err);
}

bool registry_begin_change(struct registry *registry, struct error *err)
{
    return registry_may_change(registry, err) && db_exec(registry->db, "BEGIN IMMEDIATE", err);
}

/* The names are checked before the commit, so that a refusal leaves no trace, and after it, since
 * only then is it certain where the change is. */
bool registry_end_change(struct registry *registry, bool ok, struct error *err)
{
    struct stat file;
    ok = ok && check_in_place(registry, &file, err) &&
         (sqlite3_get_autocommit(registry->db) || db_exec(registry->db, "COMMIT", err)) &&
         check_in_place(registry, &file, err);
    if (ok)
        registry->file = file;
    else
        db_roll_back(registry->db);
    /* Changes are rare, and a large one would otherwise stay in the idle daemon's memory. */
    sqlite3_db_release_memory(registry->db);
    malloc_trim(0);
    return ok;
}

struct registry *registry_open_reader(const char *path, struct error *err)
{
    struct registry *registry = registry_new(err);
    if (registry &&
        !(registry_connect(registry, path, DB_READ, err) &&
          db_exec(registry->db, "PRAGMA cache_size = -512; PRAGMA temp_store = MEMORY", err)))
        registry_close(take(registry));
    return registry;
}

void registry_close(struct registry *registry)
{
    if (!registry)
        return;
    if (registry->path)
        (void)check_in_place(registry, &(struct stat){ 0 }, &(struct error){ 0 });
    sqlite3_close(registry->db);
    free(registry->path);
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
