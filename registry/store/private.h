/* What the files that store and query records share. Private to registry/. */
#pragma once

#include "registry/database.h"
#include "registry/store/registry.h"
#include "json/tree.h"

/* The schema fixes the first two. The last stands for a user's catalogue that is yet to be made. */
enum { BUILTIN_ID = 1, USER_ID = 2, NO_CATALOG_ID = -1 };

/* A uid's `user` is stored as "user:UID", which is no name that a client can give. These are SQL:
 * whether a catalogue is one that all users share, and a catalogue's name as its users know it. */
#define IS_SHARED_CATALOG "(name != 'user' AND name NOT GLOB 'user:*')"
#define SHOWN_CATALOG_NAME "iif(name GLOB 'user:*', 'user', name)"

struct registry {
    sqlite3 *db;
    char user_catalog[32];  /* as it is stored */
    record_check_fn *check; /* of the writer */
    bool is_verified;       /* the writer has looked through the whole file for damage */
};

/* The catalogues that a query sees: these two ids, which may be the same. */
struct scope {
    int64_t first;
    int64_t last;
};

/* NULL names `builtin` and `user`. The message for an unknown one lists the catalogues. */
bool scope_find(struct registry *registry, const char *catalog, struct scope *scope,
                struct error *err);

/* Says that there is no such operator in the catalogue, and what may have been meant. False. */
bool fail_unknown_operator(struct registry *registry, const char *catalog, struct scope scope,
                           const char *op, struct error *err);

/* Replaces the records of `builtin` with this build's, within the caller's transaction. */
bool import_builtins(struct registry *registry, struct error *err);

/* Never 0, which stands for none. */
int64_t record_digest(const char *text);

/* Fails unless the canonical text in a row's `column` has the digest in the next. */
bool record_verify(sqlite3_stmt *row, int column, struct error *err);

/* Begins a transaction of the writer. The first refuses a damaged file, which a change could make
 * worse. Call registry_end_change() whatever the outcome. */
bool registry_begin_change(struct registry *registry, struct error *err);

/* Ends a transaction of the writer: commits it if `ok`, and otherwise rolls it back. */
bool registry_end_change(struct registry *registry, bool ok, struct error *err);
