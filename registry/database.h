/* What the registry and the kernel cache share of SQLite. Private to registry/. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"

#include <limits.h>
#include <sqlite3.h>

/* DB_FROZEN reads a file that nobody is writing, and creates nothing beside it: it is for a folder
 * that is read-only or full. */
enum db_access { DB_READ, DB_WRITE, DB_FROZEN };

/* Opens a database, or to write creates it, for one thread at a time. `*db` needs closing either
 * way. */
bool db_open(const char *path, enum db_access access, sqlite3 **db, struct error *err);

/* Sets `err` from the database's last error. False. */
bool db_fail(sqlite3 *db, struct error *err);

/* Whether the last error is the fault of the folder or the disk, and not of the file's contents. */
bool db_is_unwritable(sqlite3 *db);

/* Empties the write-ahead log after a large transaction; SQLite would leave it at that size. */
void db_keep_log_short(sqlite3 *db);

/* Moves the log's commits into the file and empties it, unless a reader is in the way. */
void db_empty_log(sqlite3 *db);

/* Replaces all of `to` with `from`, in one transaction. */
bool db_copy(sqlite3 *to, sqlite3 *from, struct error *err);

/* The path of a file that goes with a database, such as its "-wal". */
struct db_path {
    char chars[PATH_MAX + 64];
};

struct db_path db_beside(const char *path, const char *ending);

bool db_exec(sqlite3 *db, const char *sql, struct error *err);

/* Ends any transaction that is open. */
void db_roll_back(sqlite3 *db);

/* Prepares `sql` and binds an argument for each letter of `types`: `i` an int64_t, `t` a string,
 * `b` a pointer and a size_t. They are borrowed until the statement is finalised. NULL on failure.
 */
sqlite3_stmt *db_prepare(sqlite3 *db, struct error *err, const char *sql, const char *types, ...);

/* Runs a statement that is kept for reuse, binding likewise. `value` is as for db_finish(). */
bool db_rerun(sqlite3_stmt *query, int64_t *value, struct error *err, const char *types, ...);

static inline void db_finalize(sqlite3_stmt **query)
{
    sqlite3_finalize(*query);
}

/* Steps once. Takes NULL from a failed db_prepare(), and then fails without touching `err`. */
bool db_step(sqlite3_stmt *query, bool *has_result, struct error *err);

/* Runs and finalises a statement, which may be NULL likewise. `value`, if not NULL, gets the first
 * column of the first result, or 0. */
bool db_finish(sqlite3_stmt *query, int64_t *value, struct error *err);

/* "" for NULL. */
const char *db_text(sqlite3_stmt *query, int column);
