/* Writes a canonical record into the tables, within the caller's transaction. Private to registry/.
 */
#pragma once

#include "registry/database.h"
#include "json/tree.h"

enum table { TABLE_RECORD, TABLE_DEFINITION, TABLE_OPERAND, TABLE_ATTR, TABLE_CELL, N_TABLES };

/* The statements, prepared once for all the records of an import. */
struct store {
    sqlite3_stmt *inserts[N_TABLES];
    sqlite3_stmt *delete;
};

struct stored_record {
    int64_t id; /* of the record whose place it takes, or 0; store_put() sets it */
    int64_t catalog_id;
    const cJSON *tree;
    const char *canonical;
    const char *original; /* NULL if it is the same */
    int64_t digest;
    bool is_runnable;
};

/* `store` is zeroed. Call store_fini() whatever the outcome. */
bool store_init(struct store *store, sqlite3 *db, struct error *err);
void store_fini(struct store *store);

bool store_put(struct store *store, struct stored_record *record, struct error *err);
