#include "registry/store/connection.h"

#include "ops/plan/trial.h"
#include "registry/read/spelling.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

bool fail_damaged(sqlite3 *db, const char *sign, struct error *err)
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

bool registry_begin_change(struct registry *registry, struct error *err)
{
    db_roll_back(registry->db);
    return registry_verify(registry, err) && db_exec(registry->db, "BEGIN IMMEDIATE", err);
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
    struct registry *registry = registry_new(err);
    if (registry &&
        !(registry_connect(registry, path, DB_READ, err) &&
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
