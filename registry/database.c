#include "registry/database.h"

#include "base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

enum { BUSY_TIMEOUT_MS = 2000 }; /* someone may be looking, with the sqlite3 shell */

/* SQLite's memory statistics take one global lock for every allocation, so an import would slow the
 * lookups on other threads. */
__attribute__((constructor)) static void configure_sqlite(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

bool db_is_unwritable(sqlite3 *db)
{
    int code = sqlite3_errcode(db);
    return code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_CANTOPEN ||
           code == SQLITE_READONLY || code == SQLITE_PERM;
}

static bool fail_on(const char *path, sqlite3 *db, struct error *err)
{
    int code = sqlite3_errcode(db), cause = sqlite3_system_errno(db);
    char reason[128];
    error_set(err, code == SQLITE_NOMEM ? ERR_MEMORY : ERR_SYSTEM, "%s: %s", path,
              sqlite3_errmsg(db));
    if (cause && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
        error_append(err, " (%s)", strerror_r(cause, reason, sizeof reason));
    return false;
}

bool db_fail(sqlite3 *db, struct error *err)
{
    const char *path = db ? sqlite3_db_filename(db, "main") : NULL;
    return fail_on(path && *path ? path : "SQLite", db, err);
}

struct db_path db_beside(const char *path, const char *ending)
{
    struct db_path beside;
    snprintf(beside.chars, sizeof beside.chars, "%s%s", path, ending);
    return beside;
}

/* An immutable database ignores its log, which may hold commits. With no locks and the exclusive
 * mode, SQLite reads that log and keeps its index in memory. */
static void add_frozen_uri(struct text *uri, const char *path)
{
    struct stat info;
    text_add(uri, "file:");
    for (const unsigned char *c = (const unsigned char *)path; *c; c++)
        text_printf(uri, isalnum(*c) ? "%c" : "%%%02x", *c);
    text_add(uri, stat(db_beside(path, "-wal").chars, &info) == 0 && info.st_size > 0
                      ? "?vfs=unix-none"
                      : "?immutable=1");
}

bool db_open(const char *path, enum db_access access, sqlite3 **db, struct error *err)
{
    AUTO_TEXT struct text uri = { 0 };
    *db = NULL;
    if (access == DB_FROZEN)
        add_frozen_uri(&uri, path);
    if (uri.failed)
        return fail_memory(err);
    int flags =
        SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_URI |
        (access == DB_WRITE ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY);
    if (sqlite3_open_v2(uri.data ? uri.data : path, db, flags, NULL) != SQLITE_OK)
        return fail_on(path, *db, err);
    sqlite3_busy_timeout(*db, BUSY_TIMEOUT_MS);
    if (access != DB_FROZEN)
        return true;
    sqlite3_db_config(*db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    return db_exec(*db, "PRAGMA locking_mode = EXCLUSIVE", err);
}

/* In pages, as SQLite's own default. */
enum { LONG_LOG = 1000 };

void db_empty_log(sqlite3 *db)
{
    sqlite3_busy_timeout(db, 0);
    sqlite3_wal_checkpoint_v2(db, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_busy_timeout(db, BUSY_TIMEOUT_MS);
}

static int on_commit(void *unused, sqlite3 *db, const char *name, int n_pages)
{
    (void)unused, (void)name;
    if (n_pages >= LONG_LOG)
        db_empty_log(db); /* a reader in the way only delays this to the next commit */
    return SQLITE_OK;
}

void db_keep_log_short(sqlite3 *db)
{
    sqlite3_wal_hook(db, on_commit, NULL);
}

bool db_exec(sqlite3 *db, const char *sql, struct error *err)
{
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK || db_fail(db, err);
}

bool db_copy(sqlite3 *to, sqlite3 *from, struct error *err)
{
    sqlite3_backup *backup = sqlite3_backup_init(to, "main", from, "main");
    if (!backup)
        return db_fail(to, err);
    int result = sqlite3_backup_step(backup, -1);
    sqlite3_backup_finish(backup);
    return result == SQLITE_DONE || db_fail(to, err);
}

/* A rollback allocates, so it can fail. It is retried, because a transaction that stayed open would
 * fail every later one. */
void db_roll_back(sqlite3 *db)
{
    enum { MAX_TRIES = 100, RETRY_MS = 10 };
    for (int tries = 0; db && tries < MAX_TRIES && !sqlite3_get_autocommit(db); tries++)
        if (sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL) != SQLITE_OK && tries > 0)
            sqlite3_sleep(RETRY_MS);
}

static int bind_all(sqlite3_stmt *query, const char *types, va_list args)
{
    int result = SQLITE_OK;
    for (int i = 0; types[i] && result == SQLITE_OK; i++) {
        if (types[i] == 'i') {
            result = sqlite3_bind_int64(query, i + 1, va_arg(args, int64_t));
        } else if (types[i] == 't') {
            result = sqlite3_bind_text(query, i + 1, va_arg(args, const char *), -1, NULL);
        } else {
            const void *bytes = va_arg(args, const void *);
            result = sqlite3_bind_blob64(query, i + 1, bytes, va_arg(args, size_t), NULL);
        }
    }
    return result;
}

sqlite3_stmt *db_prepare(sqlite3 *db, struct error *err, const char *sql, const char *types, ...)
{
    sqlite3_stmt *query = NULL;
    int result = sqlite3_prepare_v2(db, sql, -1, &query, NULL);
    va_list args;
    va_start(args, types);
    if (result == SQLITE_OK)
        result = bind_all(query, types, args);
    va_end(args);
    if (result == SQLITE_OK)
        return query;
    db_fail(db, err);
    sqlite3_finalize(query);
    return NULL;
}

bool db_step(sqlite3_stmt *query, bool *has_result, struct error *err)
{
    if (!query)
        return false;
    int result = sqlite3_step(query);
    *has_result = result == SQLITE_ROW;
    return *has_result || result == SQLITE_DONE || db_fail(sqlite3_db_handle(query), err);
}

bool db_finish(sqlite3_stmt *query, int64_t *value, struct error *err)
{
    bool has_result;
    bool ok = db_step(query, &has_result, err);
    if (ok && value)
        *value = has_result ? sqlite3_column_int64(query, 0) : 0;
    sqlite3_finalize(query);
    return ok;
}

bool db_rerun(sqlite3_stmt *query, int64_t *value, struct error *err, const char *types, ...)
{
    va_list args;
    va_start(args, types);
    int result = bind_all(query, types, args);
    va_end(args);
    bool has_result = false;
    bool ok = result == SQLITE_OK ? db_step(query, &has_result, err)
                                  : db_fail(sqlite3_db_handle(query), err);
    if (ok && value)
        *value = has_result ? sqlite3_column_int64(query, 0) : 0;
    sqlite3_reset(query);
    return ok;
}

const char *db_text(sqlite3_stmt *query, int column)
{
    const char *text = (const char *)sqlite3_column_text(query, column);
    return text ? text : "";
}
