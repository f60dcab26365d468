/* One connection to registry.db, with its transactions and its checks for damage. The other files
 * of this folder build on it. One thread at a time. Private to registry/store/. */
#pragma once

#include "registry/database.h"
#include "registry/store/registry.h"

#include <sys/stat.h>

/* The schema fixes the first two. The last stands for a user's catalogue that is yet to be made. */
enum { BUILTIN_ID = 1, USER_ID = 2, NO_CATALOG_ID = -1 };

/* A uid's `user` is stored as "user:UID", which is no name that a client can give. These are SQL:
 * whether a catalogue is one that all users share, and a catalogue's name as its users know it. */
#define IS_SHARED_CATALOG "(name != 'user' AND name NOT GLOB 'user:*')"
#define SHOWN_CATALOG_NAME "iif(name GLOB 'user:*', 'user', name)"

struct registry {
    sqlite3 *db;
    char user_catalog[32]; /* the stored name of the current user's `user` */
    bool is_verified;      /* the writer has looked through the whole file for damage */

    /* The writer's file and its log, as they last were under their names. NULL for others. */
    char *path;
    struct stat file, log;
};

/* A connection that has no file yet, or NULL. registry_close() frees it. */
struct registry *registry_new(struct error *err);

/* Opens `path`, in place of any file that the connection has open. */
bool registry_connect(struct registry *registry, const char *path, enum db_access access,
                      struct error *err);

/* Makes it the writer of the file that it has open, which must stay at `path` from now on. */
bool registry_hold_file(struct registry *registry, const char *path, struct error *err);

/* Looks through the whole file for damage, unless it has passed before. That reads every page, so
 * it is put off until the first change and does not slow the daemon's start. */
bool registry_verify(struct registry *registry, struct error *err);

#define DAMAGE_ADVICE                                                                              \
    ", and is left as it is; replace it with 'opkiln restore FILE', or stop the daemon and move "  \
    "the file away"

/* Says that the file is damaged, as `sign` shows, and what the user can do. False. */
bool fail_damaged(sqlite3 *db, const char *sign, struct error *err);

/* The checksum of a record's text. It is never 0, which stands for none. */
int64_t record_digest(const char *text);

/* Fails unless the canonical text in `column` has the digest in the next column. */
bool record_verify(sqlite3_stmt *query, int column, struct error *err);

/* Begins a transaction of the writer. It refuses a damaged file, which a change could make worse,
 * and one that has lost its name, since the next daemon would not find the change. Call
 * registry_end_change() whatever the outcome. */
bool registry_begin_change(struct registry *registry, struct error *err);

/* The checks of registry_begin_change() alone. */
bool registry_may_change(struct registry *registry, struct error *err);

/* Ends any transaction of the writer: commits it if `ok`, and otherwise rolls it back. */
bool registry_end_change(struct registry *registry, bool ok, struct error *err);
