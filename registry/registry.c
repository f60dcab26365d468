#include "registry/registry.h"

#include "ops/record.h"
#include "registry/database.h"

#include <inttypes.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct registry {
    sqlite3 *db;
};

/* Entry `n` takes `user_version` from n to n + 1. Once released, an entry never changes. */
static const char *const migrations[] = {
    "CREATE TABLE catalog (\n"
    "    id INTEGER PRIMARY KEY,\n"
    "    name TEXT NOT NULL UNIQUE,\n"
    "    digest INTEGER -- of the text that a built-in catalogue was loaded from\n"
    ");\n"
    "CREATE TABLE record (\n"
    "    id INTEGER PRIMARY KEY, -- in order of registration\n"
    "    catalog_id INTEGER NOT NULL REFERENCES catalog ON DELETE CASCADE,\n"
    "    op_name TEXT NOT NULL,\n"
    "    definition TEXT NOT NULL CHECK (json_valid(definition)) -- the TBERegOp object\n"
    ");\n"
    "CREATE INDEX record_by_name ON record (catalog_id, op_name);\n"
    "PRAGMA user_version = 1;",
};

static bool migrate(sqlite3 *db, struct error *err)
{
    int64_t version = 0;
    if (!db_finish(db_prepare(db, err, "PRAGMA user_version", ""), &version, err))
        return false;
    if (version < 0 || version > COUNT_OF(migrations))
        return fail(err, ERR_VERSION,
                    "%s has format %" PRId64 ", from a newer opkiln; this one reads up to %d",
                    sqlite3_db_filename(db, "main"), version, COUNT_OF(migrations));
    for (; version < COUNT_OF(migrations); version++)
        if (!db_exec(db, migrations[version], err))
            return false;
    return true;
}

static bool load_builtins(sqlite3 *db, struct error *err)
{
    int64_t digest = (int64_t)XXH3_64bits(builtin_records, strlen(builtin_records));
    int64_t is_current = 0;
    if (!db_finish(db_prepare(db, err, "SELECT digest = ? FROM catalog WHERE name = ?", "it",
                              digest, BUILTIN_CATALOG),
                   &is_current, err))
        return false;
    if (is_current)
        return true;

    if (!db_finish(db_prepare(db, err, "DELETE FROM catalog WHERE name = ?", "t", BUILTIN_CATALOG),
                   NULL, err) ||
        !db_finish(db_prepare(db, err, "INSERT INTO catalog (name, digest) VALUES (?, ?)", "ti",
                              BUILTIN_CATALOG, digest),
                   NULL, err))
        return false;
    int64_t catalog_id = sqlite3_last_insert_rowid(db);
    for (const char *line = builtin_records; *line; line += strspn(line, "\n")) {
        size_t length = strcspn(line, "\n");
        if (!db_finish(db_prepare(db, err,
                                  "INSERT INTO record (catalog_id, op_name, definition)"
                                  " SELECT ?, json_extract(line, '$.op_name'), line"
                                  " FROM (SELECT CAST(? AS TEXT) AS line)",
                                  "ib", catalog_id, line, length),
                       NULL, err))
            return false;
        line += length;
    }
    return true;
}

struct registry *registry_open(const char *path, struct error *err)
{
    struct registry *registry = calloc(1, sizeof *registry);
    if (!registry) {
        (void)fail_memory(err);
        return NULL;
    }
    /* One transaction, which closing the database rolls back. */
    if (!db_open(path, &registry->db, err) ||
        !db_exec(registry->db, "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; BEGIN", err) ||
        !migrate(registry->db, err) || !load_builtins(registry->db, err) ||
        !db_exec(registry->db, "COMMIT", err)) {
        registry_close(registry);
        return NULL;
    }
    return registry;
}

void registry_close(struct registry *registry)
{
    if (registry)
        sqlite3_close(registry->db);
    free(registry);
}

bool registry_each(struct registry *registry, const char *catalog,
                   bool (*visit)(void *context, const char *definition, struct error *err),
                   void *context, struct error *err)
{
    AUTO(db_finalize) sqlite3_stmt *rows =
        db_prepare(registry->db, err,
                   "SELECT definition FROM record JOIN catalog ON catalog.id = catalog_id"
                   " WHERE catalog.name = ? ORDER BY record.id",
                   "t", catalog);
    bool has_row;
    while (db_step(rows, &has_row, err)) {
        if (!has_row)
            return true;
        if (!visit(context, db_text(rows, 0), err))
            break;
    }
    return false;
}
