/* Removes operators and catalogues. */
#include "registry/store/change.h"

#include "registry/read/spelling.h"
#include "registry/store/lookup.h"

static bool remove_catalog(sqlite3 *db, int64_t id, int64_t *n_removed, struct error *err)
{
    if (!db_finish(db_prepare(db, err, "DELETE FROM record WHERE catalog_id = ?", "i", id), NULL,
                   err))
        return false;
    *n_removed = sqlite3_changes64(db);
    return id == USER_ID ||
           db_finish(db_prepare(db, err, "DELETE FROM catalog WHERE id = ?", "i", id), NULL, err);
}

/* The id of a record of the operator that the name fits best, or 0. */
static bool find_operator(sqlite3 *db, int64_t catalog_id, const char *op, int64_t *id,
                          struct error *err)
{
    return db_finish(
        db_prepare(db, err,
                   "SELECT id, name_fit(op_name, ?) AS fit FROM record"
                   " WHERE catalog_id = ? AND name_key = ? AND fit ORDER BY fit DESC, id",
                   "tit", op, catalog_id, name_key(op).chars),
        id, err);
}

/* All the operators are found before any is removed, since one may be named twice. */
static bool remove_operators(struct registry *registry, const char *catalog, struct scope scope,
                             const char *const *ops, int n_ops, int64_t *n_removed,
                             struct error *err)
{
    sqlite3 *db = registry->db;
    AUTO_FREE int64_t *ids = calloc((size_t)n_ops + 1, sizeof *ids);
    if (!ids)
        return fail_memory(err);
    for (int i = 0; i < n_ops; i++) {
        if (!find_operator(db, scope.first, ops[i], &ids[i], err))
            return false;
        if (!ids[i])
            return fail_unknown_operator(registry, catalog, scope, ops[i], err);
    }
    for (int i = 0; i < n_ops; i++) {
        if (!db_finish(db_prepare(db, err,
                                  "DELETE FROM record WHERE catalog_id = ?"
                                  " AND op_name = (SELECT op_name FROM record WHERE id = ?)",
                                  "ii", scope.first, ids[i]),
                       NULL, err))
            return false;
        *n_removed += sqlite3_changes64(db);
    }
    return true;
}

bool registry_remove(struct registry *registry, const char *catalog, const char *const *ops,
                     int n_ops, int64_t *n_removed, struct error *err)
{
    struct scope scope;
    *n_removed = 0;
    bool ok = registry_begin_change(registry, err) && scope_find(registry, catalog, &scope, err) &&
              (scope.first != BUILTIN_ID ||
               fail(err, ERR_PERMISSION, "the catalogue " BUILTIN_CATALOG " is read-only")) &&
              (ops ? remove_operators(registry, catalog, scope, ops, n_ops, n_removed, err)
                   : remove_catalog(registry->db, scope.first, n_removed, err));
    return registry_end_change(registry, ok, err);
}
