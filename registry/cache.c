#include "registry/cache.h"

#include "registry/database.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct cache {
    sqlite3 *db; /* NULL while there is no file to read */
    bool is_writable;
    struct error why_not; /* why it is not writable */
    struct cache_counts *counts;
    int64_t max_bytes;
    char path[PATH_MAX + 32];
    char generator[128];
    char generator_and_host[160];
};

enum { CACHE_FORMAT = 2 };

static const char schema[] =
    "BEGIN;\n"
    "CREATE TABLE kernel (\n"
    "    id INTEGER PRIMARY KEY,\n"
    "    toolchain TEXT NOT NULL,\n"
    "    family BLOB NOT NULL, -- the key, with no extent baked\n"
    "    n_cols INTEGER NOT NULL, -- the baked extent, or 0\n"
    "    used_us INTEGER NOT NULL, -- since 1970\n"
    "    description TEXT NOT NULL,\n"
    "    cpu TEXT NOT NULL,\n"
    "    isa TEXT NOT NULL,\n"
    "    compile_us INTEGER NOT NULL,\n"
    "    created TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),\n"
    "    checksum INTEGER NOT NULL, -- XXH3 of the image, seeded by the key and the toolchain\n"
    "    image BLOB NOT NULL,\n"
    "    UNIQUE (toolchain, family, n_cols)\n"
    ");\n"
    "CREATE INDEX kernel_by_use ON kernel (used_us);\n"
    "PRAGMA user_version = 2;\n"
    "COMMIT;";

static bool read_number(struct cache *cache, const char *sql, int64_t *value, struct error *err)
{
    return db_finish(db_prepare(cache->db, err, sql, ""), value, err);
}

/* The pages in use, which are all that a commit leaves in the file. */
static bool measure(struct cache *cache, int64_t *n_bytes, struct error *err)
{
    return read_number(cache,
                       "SELECT (page_count - freelist_count) * page_size"
                       " FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
                       n_bytes, err);
}

static bool publish_counts(struct cache *cache, struct error *err)
{
    int64_t n_entries = 0, n_bytes = 0;
    bool ok = read_number(cache, "SELECT count(*) FROM kernel", &n_entries, err) &&
              measure(cache, &n_bytes, err);
    cache->counts->n_entries = n_entries;
    cache->counts->n_bytes = n_bytes;
    return ok;
}

static bool evict(struct cache *cache, struct error *err)
{
    static const char sql[] =
        "DELETE FROM kernel WHERE id = (SELECT id FROM kernel ORDER BY used_us, id LIMIT 1)";
    for (int64_t n_bytes; measure(cache, &n_bytes, err); cache->counts->n_evicted++) {
        if (n_bytes <= cache->max_bytes)
            return true;
        if (!db_exec(cache->db, sql, err))
            break;
        if (sqlite3_changes64(cache->db) == 0)
            return true;
    }
    return false;
}

static void disconnect(struct cache *cache)
{
    sqlite3_close(cache->db);
    cache->db = NULL;
    cache->is_writable = false;
    cache->counts->n_entries = cache->counts->n_bytes = 0;
}

static bool check_format(struct cache *cache, int64_t format, struct error *err)
{
    return format == CACHE_FORMAT || fail(err, ERR_VERSION, "%s has another format", cache->path);
}

/* The file is never synced: a power cut costs at worst some recompiles, and the checksums catch
 * what is torn. Opening also evicts, since the cap may be lower than it was last time. */
static bool open_to_write(struct cache *cache)
{
    struct error *err = &cache->why_not;
    int64_t format = 0;
    cache->is_writable =
        db_open(cache->path, DB_WRITE, &cache->db, err) &&
        db_exec(cache->db,
                "PRAGMA synchronous = OFF; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;"
                "PRAGMA cache_size = -512; PRAGMA wal_autocheckpoint = 256;"
                "PRAGMA journal_size_limit = 1048576",
                err) &&
        read_number(cache, "PRAGMA user_version", &format, err) &&
        (format == 0 ? db_exec(cache->db, schema, err) : check_format(cache, format, err)) &&
        db_exec(cache->db, "BEGIN", err) && evict(cache, err) &&
        db_exec(cache->db, "COMMIT", err) && publish_counts(cache, err);
    return cache->is_writable;
}

static void open_to_read(struct cache *cache)
{
    struct error ignored; /* `why_not` has the first cause already */
    int64_t format = 0;
    disconnect(cache);
    if (!db_open(cache->path, DB_FROZEN, &cache->db, &ignored) ||
        !read_number(cache, "PRAGMA user_version", &format, &ignored) ||
        !check_format(cache, format, &ignored) || !publish_counts(cache, &ignored))
        disconnect(cache);
}

static bool replace_file(struct cache *cache)
{
    static const char *const suffixes[] = { "-wal", "-shm", "-journal", "" };
    disconnect(cache);
    for (int i = 0; i < COUNT_OF(suffixes); i++) {
        char path[sizeof cache->path + 16];
        snprintf(path, sizeof path, "%s%s", cache->path, suffixes[i]);
        unlink(path);
    }
    if (!open_to_write(cache))
        disconnect(cache);
    return cache->is_writable;
}

/* A flipped bit can pass for a missing column, a broken constraint or a file that is read-only. So
 * every error is damage but those that name another cause. */
static bool is_damaged(const struct cache *cache)
{
    int code = sqlite3_errcode(cache->db);
    return code != SQLITE_OK && code != SQLITE_NOMEM && code != SQLITE_BUSY &&
           (!db_is_unwritable(cache->db) ||
            (code == SQLITE_READONLY && access(cache->path, W_OK) == 0));
}

/* Returns `ok`. After a failure that shows damage, replaces the file: damage can show long after
 * opening, and would otherwise last for ever. */
static bool heal_unless(struct cache *cache, bool ok)
{
    if (ok)
        return true;
    bool was_damaged = is_damaged(cache);
    db_roll_back(cache->db);
    cache->counts->n_damaged += was_damaged;
    if (was_damaged && cache->is_writable)
        replace_file(cache);
    return false;
}

static void open_or_replace(struct cache *cache)
{
    struct stat file; /* SQLite takes a file that was cut to nothing for a new one */
    cache->counts->n_damaged += stat(cache->path, &file) == 0 && file.st_size == 0;
    if (open_to_write(cache))
        return;
    bool is_foreign = cache->why_not.code == ERR_VERSION;
    bool was_damaged = !is_foreign && is_damaged(cache);
    cache->counts->n_damaged += was_damaged;
    if (is_foreign || was_damaged)
        replace_file(cache);
    else
        open_to_read(cache);
}

struct cache *cache_open(const struct cache_settings *settings, struct cache_counts *counts,
                         struct error *err)
{
    struct cache *cache = calloc(1, sizeof *cache);
    if (!cache) {
        (void)fail_memory(err);
        return NULL;
    }
    cache->counts = counts;
    cache->max_bytes = settings->max_bytes;
    snprintf(cache->path, sizeof cache->path, "%s", settings->path ? settings->path : "");
    snprintf(cache->generator, sizeof cache->generator, "%s", settings->generator);
    snprintf(cache->generator_and_host, sizeof cache->generator_and_host, "%s, cpuid %x",
             settings->generator, settings->host_signature);
    if (!settings->path) {
        error_set(&cache->why_not, ERR_SYSTEM, "the daemon has no state folder");
    } else if (settings->is_read_only) {
        error_set(&cache->why_not, ERR_SYSTEM, "%s cannot be written", cache->path);
        open_to_read(cache);
    } else {
        open_or_replace(cache);
    }
    return cache;
}

void cache_close(struct cache *cache)
{
    if (cache)
        sqlite3_close(cache->db);
    free(cache);
}

/* A kernel for a named CPU or a GPU is the same wherever it is compiled, so a cache can be filled
 * on one machine and used on another. */
static const char *toolchain_of(const struct cache *cache, const struct kernel_key *key)
{
    return key->target.cpu == TARGET_HOST && target_backend(key->target) == BACKEND_CPU
               ? cache->generator_and_host
               : cache->generator;
}

static int64_t checksum(const struct cache *cache, const struct kernel_key *key, const void *image,
                        size_t size)
{
    const char *toolchain = toolchain_of(cache, key);
    uint64_t seed = XXH3_64bits_withSeed(toolchain, strlen(toolchain), key_hash(key));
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
    if (!cache->db)
        return true;
    struct kernel_key family = family_of(key);
    sqlite3_stmt *query = db_prepare(
        cache->db, err,
        "SELECT image, checksum FROM kernel WHERE toolchain = ? AND family = ? AND n_cols = ?",
        "tbi", toolchain_of(cache, key), &family, key_size(&family), (int64_t)key->n_cols);
    bool found = false;
    bool ok = db_step(query, &found, err);
    if (ok && found) {
        const void *bytes = sqlite3_column_blob(query, 0);
        size_t size = (size_t)sqlite3_column_bytes(query, 0);
        if (bytes && checksum(cache, key, bytes, size) == sqlite3_column_int64(query, 1))
            text_add_bytes(image, bytes, size);
        else
            cache->counts->n_damaged += sqlite3_errcode(cache->db) != SQLITE_NOMEM;
    }
    sqlite3_finalize(query);
    return heal_unless(cache, ok);
}

static bool check_writable(const struct cache *cache, struct error *err)
{
    if (!cache->is_writable)
        *err = cache->why_not;
    return cache->is_writable;
}

static bool insert(struct cache *cache, const struct kernel_key *key, const void *image,
                   size_t size, int64_t compile_us, int64_t now_us, struct error *err)
{
    struct kernel_key family = family_of(key);
    AUTO_TEXT struct text description = { 0 };
    key_describe(key, &description);
    return db_exec(cache->db, "BEGIN", err) &&
           db_finish(db_prepare(cache->db, err,
                                "INSERT OR REPLACE INTO kernel (toolchain, family, n_cols, used_us,"
                                " description, cpu, isa, compile_us, checksum, image)"
                                " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                                "tbiitttiib", toolchain_of(cache, key), &family, key_size(&family),
                                (int64_t)key->n_cols, now_us, text_string(&description),
                                target_cpu_name(key->target), isas[key->target.isa].name,
                                compile_us, checksum(cache, key, image, size), image, size),
                     NULL, err) &&
           evict(cache, err) && db_exec(cache->db, "COMMIT", err) && publish_counts(cache, err);
}

bool cache_put(struct cache *cache, const struct kernel_key *key, const void *image, size_t size,
               int64_t compile_us, int64_t now_us, struct error *err)
{
    int64_t n_damaged = cache->counts->n_damaged;
    if (!check_writable(cache, err))
        return false;
    if (heal_unless(cache, insert(cache, key, image, size, compile_us, now_us, err)))
        return true;
    /* If that found damage, the kernel belongs in the file that has taken the old one's place. */
    return cache->counts->n_damaged > n_damaged && check_writable(cache, err) &&
           heal_unless(cache, insert(cache, key, image, size, compile_us, now_us, err));
}

void cache_note_uses(struct cache *cache, const struct cache_use *uses, int n_uses)
{
    if (!cache->is_writable)
        return;
    struct error ignored;
    sqlite3_stmt *update = db_prepare(
        cache->db, &ignored,
        "UPDATE kernel SET used_us = ? WHERE toolchain = ? AND family = ? AND n_cols = ?", "");
    bool ok = update && db_exec(cache->db, "BEGIN", &ignored);
    for (int i = 0; ok && i < n_uses; i++) {
        const struct kernel_key *key = uses[i].key;
        struct kernel_key family = family_of(key);
        ok = db_rerun(update, NULL, &ignored, "itbi", uses[i].at_us, toolchain_of(cache, key),
                      &family, key_size(&family), (int64_t)key->n_cols);
    }
    sqlite3_finalize(update);
    if (!ok || !db_exec(cache->db, "COMMIT", &ignored))
        db_roll_back(cache->db);
}

bool cache_count_variants(struct cache *cache, const struct kernel_key *key, int64_t *n_variants,
                          struct error *err)
{
    *n_variants = 0;
    if (!cache->db)
        return true;
    struct kernel_key family = family_of(key);
    sqlite3_stmt *count = db_prepare(
        cache->db, err,
        "SELECT count(*) FROM kernel WHERE toolchain = ? AND family = ? AND n_cols NOT IN (0, ?)",
        "tbi", toolchain_of(cache, key), &family, key_size(&family), (int64_t)key->n_cols);
    return heal_unless(cache, db_finish(count, n_variants, err));
}

/* False for a key that another toolchain wrote, or that is damaged. */
static bool read_key(const struct cache *cache, sqlite3_stmt *query, int column,
                     struct kernel_key *key)
{
    struct error ignored;
    struct kernel_key stored;
    const void *family = sqlite3_column_blob(query, column);
    size_t size = (size_t)sqlite3_column_bytes(query, column);
    if (!family || size > sizeof stored)
        return false;
    memcpy(&stored, family, size);
    stored.n_cols = (uint32_t)sqlite3_column_int64(query, column + 1);
    return key_decode(key, &stored, size, &ignored) &&
           strcmp(db_text(query, column + 2), toolchain_of(cache, key)) == 0;
}

bool cache_list(struct cache *cache, int64_t after, int64_t limit,
                void (*visit)(void *context, const struct cache_entry *entry), void *context,
                struct error *err)
{
    if (!cache->db)
        return true;
    sqlite3_stmt *query =
        db_prepare(cache->db, err,
                   "SELECT id, description, cpu, isa, length(image), compile_us, created,"
                   " strftime('%Y-%m-%dT%H:%M:%SZ', used_us / 1000000, 'unixepoch'),"
                   " family, n_cols, toolchain FROM kernel WHERE id > ? ORDER BY id LIMIT ?",
                   "ii", after, limit);
    struct kernel_key key;
    bool has_result = false;
    bool ok = db_step(query, &has_result, err);
    for (; ok && has_result; ok = db_step(query, &has_result, err))
        visit(context,
              &(struct cache_entry){ .id = sqlite3_column_int64(query, 0),
                                     .description = db_text(query, 1),
                                     .cpu = db_text(query, 2),
                                     .isa = db_text(query, 3),
                                     .size = sqlite3_column_int64(query, 4),
                                     .compile_us = sqlite3_column_int64(query, 5),
                                     .created = db_text(query, 6),
                                     .used = db_text(query, 7),
                                     .key = read_key(cache, query, 8, &key) ? &key : NULL });
    sqlite3_finalize(query);
    return heal_unless(cache, ok);
}

/* Deleting the file, unlike its entries, needs no room on the disk. */
bool cache_clear(struct cache *cache, int64_t *n_removed, struct error *err)
{
    *n_removed = cache->counts->n_entries;
    if (!cache->is_writable && *n_removed == 0)
        return true;
    if (!check_writable(cache, err))
        return false;
    replace_file(cache);
    return true;
}
