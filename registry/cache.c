#include "registry/cache.h"

#include "registry/database.h"

#include <limits.h>
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct cache {
    sqlite3 *db;
    char path[PATH_MAX];
    char toolchain[128];
};

enum { CACHE_FORMAT = 1 };

static const char schema[] =
    "BEGIN;\n"
    "CREATE TABLE kernel (\n"
    "    id INTEGER PRIMARY KEY,\n"
    "    toolchain TEXT NOT NULL,\n"
    "    family BLOB NOT NULL, -- the key, with no extent baked\n"
    "    n_cols INTEGER NOT NULL, -- the baked extent, or 0\n"
    "    description TEXT NOT NULL,\n"
    "    cpu TEXT NOT NULL,\n"
    "    isa TEXT NOT NULL,\n"
    "    compile_us INTEGER NOT NULL,\n"
    "    created TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),\n"
    "    checksum INTEGER NOT NULL, -- XXH3 of the image, seeded by the key and the toolchain\n"
    "    image BLOB NOT NULL,\n"
    "    UNIQUE (toolchain, family, n_cols)\n"
    ");\n"
    "PRAGMA user_version = 1;\n"
    "COMMIT;";

/* Never synced: a power cut costs at worst some recompiles, and the checksums catch what is torn.
 */
static bool open_file(struct cache *cache, struct error *err)
{
    int64_t format = 0;
    if (!db_open(cache->path, DB_WRITE, &cache->db, err) ||
        !db_exec(cache->db,
                 "PRAGMA synchronous = OFF; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;"
                 "PRAGMA cache_size = -512",
                 err) ||
        !db_finish(db_prepare(cache->db, err, "PRAGMA user_version", ""), &format, err))
        return false;
    if (format == 0)
        return db_exec(cache->db, schema, err);
    return format == CACHE_FORMAT || fail(err, ERR_VERSION, "%s has another format", cache->path);
}

static bool replace_file(struct cache *cache, struct error *err)
{
    static const char *const suffixes[] = { "-wal", "-shm", "-journal", "" };
    sqlite3_close(cache->db);
    for (int i = 0; i < COUNT_OF(suffixes); i++) {
        char path[PATH_MAX + 16];
        snprintf(path, sizeof path, "%s%s", cache->path, suffixes[i]);
        unlink(path);
    }
    return open_file(cache, err);
}

/* Passes `ok` through. Damage can show long after opening, and would otherwise last for ever. */
static bool heal_unless(struct cache *cache, bool ok)
{
    struct error ignored; /* the next call will report it */
    int code = sqlite3_errcode(cache->db);
    if (!ok && (code == SQLITE_CORRUPT || code == SQLITE_NOTADB))
        replace_file(cache, &ignored);
    return ok;
}

struct cache *cache_open(const char *path, const char *toolchain, struct error *err)
{
    struct cache *cache = calloc(1, sizeof *cache);
    if (!cache) {
        (void)fail_memory(err);
        return NULL;
    }
    snprintf(cache->path, sizeof cache->path, "%s", path);
    snprintf(cache->toolchain, sizeof cache->toolchain, "%s", toolchain);
    if (!open_file(cache, err) && !replace_file(cache, err)) {
        cache_close(cache);
        return NULL;
    }
    return cache;
}

void cache_close(struct cache *cache)
{
    if (cache)
        sqlite3_close(cache->db);
    free(cache);
}

static int64_t checksum(const struct cache *cache, const struct kernel_key *key, const void *image,
                        size_t size)
{
    uint64_t seed = XXH3_64bits_withSeed(cache->toolchain, strlen(cache->toolchain), key_hash(key));
    return (int64_t)XXH3_64bits_withSeed(image, size, seed);
}

static struct kernel_key family_of(const struct kernel_key *key)
{
    struct kernel_key family = *key;
    family.n_cols = 0;
    return family;
}

bool cache_get(struct cache *cache, const struct kernel_key *key, struct text *image,
               struct error *err)
{
    struct kernel_key family = family_of(key);
    sqlite3_stmt *row = db_prepare(
        cache->db, err,
        "SELECT image, checksum FROM kernel WHERE toolchain = ? AND family = ? AND n_cols = ?",
        "tbi", cache->toolchain, &family, key_size(&family), (int64_t)key->n_cols);
    bool found = false;
    bool ok = db_step(row, &found, err);
    if (ok && found) {
        const void *bytes = sqlite3_column_blob(row, 0);
        size_t size = (size_t)sqlite3_column_bytes(row, 0);
        if (bytes && checksum(cache, key, bytes, size) == sqlite3_column_int64(row, 1))
            text_add_bytes(image, bytes, size);
    }
    sqlite3_finalize(row);
    return heal_unless(cache, ok);
}

bool cache_put(struct cache *cache, const struct kernel_key *key, const void *image, size_t size,
               int64_t compile_us, struct error *err)
{
    struct kernel_key family = family_of(key);
    AUTO_TEXT struct text description = { 0 };
    key_describe(key, &description);
    sqlite3_stmt *insert = db_prepare(
        cache->db, err,
        "INSERT OR REPLACE INTO kernel (toolchain, family, n_cols, description, cpu, isa,"
        " compile_us, checksum, image) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "tbitttiib", cache->toolchain, &family, key_size(&family), (int64_t)key->n_cols,
        text_string(&description), target_cpu_name(key->target), isas[key->target.isa].name,
        compile_us, checksum(cache, key, image, size), image, size);
    return heal_unless(cache, db_finish(insert, NULL, err));
}

bool cache_count_variants(struct cache *cache, const struct kernel_key *key, int64_t *n_variants,
                          struct error *err)
{
    struct kernel_key family = family_of(key);
    sqlite3_stmt *count = db_prepare(
        cache->db, err,
        "SELECT count(*) FROM kernel WHERE toolchain = ? AND family = ? AND n_cols NOT IN (0, ?)",
        "tbi", cache->toolchain, &family, key_size(&family), (int64_t)key->n_cols);
    return heal_unless(cache, db_finish(count, n_variants, err));
}

bool cache_list(struct cache *cache, int64_t after, int64_t limit,
                void (*visit)(void *context, const struct cache_entry *entry), void *context,
                struct error *err)
{
    sqlite3_stmt *rows =
        db_prepare(cache->db, err,
                   "SELECT id, description, cpu, isa, length(image), compile_us, created,"
                   " toolchain = ? FROM kernel WHERE id > ? ORDER BY id LIMIT ?",
                   "tii", cache->toolchain, after, limit);
    bool has_row = false;
    bool ok = db_step(rows, &has_row, err);
    for (; ok && has_row; ok = db_step(rows, &has_row, err))
        visit(context, &(struct cache_entry){ .id = sqlite3_column_int64(rows, 0),
                                              .description = db_text(rows, 1),
                                              .cpu = db_text(rows, 2),
                                              .isa = db_text(rows, 3),
                                              .size = sqlite3_column_int64(rows, 4),
                                              .compile_us = sqlite3_column_int64(rows, 5),
                                              .created = db_text(rows, 6),
                                              .is_usable = sqlite3_column_int(rows, 7) });
    sqlite3_finalize(rows);
    return heal_unless(cache, ok);
}

bool cache_clear(struct cache *cache, int64_t *n_removed, struct error *err)
{
    *n_removed = 0;
    if (!db_exec(cache->db, "DELETE FROM kernel", err))
        return replace_file(cache, err);
    *n_removed = sqlite3_changes64(cache->db);
    return db_exec(cache->db, "PRAGMA wal_checkpoint(TRUNCATE)", err);
}
