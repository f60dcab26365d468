/* What the files that store and query records share. Private to registry/. */
#pragma once

#include "registry/database.h"
#include "registry/registry.h"
#include "registry/tree.h"

/* The schema fixes these, in the order in which they are searched. */
enum { BUILTIN_ID = 1, USER_ID = 2 };

struct registry {
    sqlite3 *db;
    record_check_fn *check; /* of the writer */
};

/* The catalogues that a query sees: ids from `first` to `last`. */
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

/* Ends a transaction of the writer: commits it if `ok`, and otherwise rolls it back. */
bool registry_end_change(struct registry *registry, bool ok, struct error *err);
