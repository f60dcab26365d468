/* Opens the writing connection: creates or migrates the file, and updates the built-in records. */
#include "registry/store/open.h"

#include "base/version.h"
#include "ops/record/builtin.h"
#include "registry/store/import.h"
#include "registry/store/respell.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

extern const char registry_schema[];

/* Entry `n` takes `user_version` from n to n + 1. Once released, an entry never changes. */
static const char *const migrations[] = { registry_schema };

static bool read_version(sqlite3 *db, int64_t *version, struct error *err)
{
    if (!db_finish(db_prepare(db, err, "PRAGMA user_version", ""), version, err))
        return false;
    return (*version >= 0 && *version <= COUNT_OF(migrations)) ||
           fail(err, ERR_VERSION,
                "%s has format %" PRId64 ", from a newer opkiln; this one reads up to %d",
                sqlite3_db_filename(db, "main"), *version, COUNT_OF(migrations));
}

bool create_tables(sqlite3 *db, int64_t version, struct error *err)
{
    for (int i = 0; i < COUNT_OF(migrations) && i < version; i++)
        if (!db_exec(db, migrations[i], err))
            return false;
    return true;
}

static bool migrate(struct registry *registry, int64_t version, struct error *err)
{
    registry->is_verified |= version == 0; /* there is nothing in it yet */
    for (; version < COUNT_OF(migrations); version++)
        if (!registry_verify(registry, err) || !db_exec(registry->db, migrations[version], err))
            return false;
    return true;
}

/* When the release or its built-in records have changed, imports those again. Every other record is
 * checked again too, since the new release may know more spellings, and run different ones. */
static bool update_builtins(struct registry *registry, struct error *err)
{
    sqlite3 *db = registry->db;
    AUTO_TEXT struct text builtins = { 0 };
    builtin_put_all(&builtins);
    if (builtins.failed)
        return fail_memory(err);
    int64_t digest = (int64_t)XXH3_64bits_withSeed(
        builtins.data, builtins.size, XXH3_64bits(VERSION, strlen(VERSION)) + RESPELLING);
    int64_t is_current = 0;
    if (!db_finish(db_prepare(db, err, "SELECT digest = ? FROM catalog WHERE id = ?", "ii", digest,
                              (int64_t)BUILTIN_ID),
                   &is_current, err))
        return false;
    return is_current ||
           (registry_verify(registry, err) && respell_records(registry, STORE_IF_CHANGED, err) &&
            db_exec(db,
                    "UPDATE record SET runnable = NOT runnable WHERE runnable !="
                    " can_run((SELECT canonical FROM definition WHERE record_id = id))",
                    err) &&
            import_builtins(registry, err) &&
            db_finish(db_prepare(db, err, "UPDATE catalog SET digest = ? WHERE id = ?", "ii",
                                 digest, (int64_t)BUILTIN_ID),
                      NULL, err));
}

bool bring_up_to_date(struct registry *registry, int64_t version, struct error *err)
{
    return db_exec(registry->db, "PRAGMA foreign_keys = ON; BEGIN", err) &&
           migrate(registry, version, err) && update_builtins(registry, err) &&
           db_exec(registry->db, "COMMIT", err);
}

bool rename_durably(const char *from, const char *to, struct error *err)
{
    if (rename(from, to) < 0)
        return fail_errno(err, "create %s", to);
    struct db_path copy = db_beside(to, "");
    AUTO_CLOSE int folder = open(dirname(copy.chars), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (folder >= 0 && (fsync(folder) == 0 || errno == EINVAL)) ||
           fail_errno(err, "sync the folder of %s", to);
}

void remove_database(const char *path)
{
    static const char *const endings[] = { "-wal", "-shm", "-journal", "" };
    for (int i = 0; i < COUNT_OF(endings); i++)
        unlink(db_beside(path, endings[i]).chars);
}

/* The file is built under another name and then renamed, so an empty one can only be damaged. */
static bool create_file(struct registry *registry, const char *path, struct error *err)
{
    struct db_path draft = db_beside(path, ".new");
    unlink(draft.chars);
    /* A registry that was moved away may have left its log, which SQLite would apply to this one.
     */
    rename(db_beside(path, "-wal").chars, db_beside(path, "-wal.orphan").chars);
    bool ok =
        registry_connect(registry, draft.chars, DB_WRITE, err) &&
        db_exec(registry->db, "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = FULL", err) &&
        bring_up_to_date(registry, 0, err) && rename_durably(draft.chars, path, err);
    unlink(draft.chars);
    return ok;
}

bool read_stored_version(sqlite3 *db, int64_t *version, struct error *err)
{
    return read_version(db, version, err) && (*version > 0 || fail_damaged(db, "it is empty", err));
}

static bool open_file(struct registry *registry, const char *path, struct error *err)
{
    int64_t version = 0;
    if (!registry_connect(registry, path, DB_WRITE, err))
        return false;
    db_keep_log_short(registry->db);
    /* The write-ahead log lets readers go on during an import. Turning it on writes to the file, so
     * the version is checked first. */
    return read_stored_version(registry->db, &version, err) &&
           db_exec(registry->db,
                   "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                   "PRAGMA journal_size_limit = 4194304",
                   err) &&
           bring_up_to_date(registry, version, err) && registry_hold_file(registry, path, err);
}

static bool is_absent(const char *path)
{
    return !path || (access(path, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR));
}

/* Puts a restored file in the registry's place. The file that was there is kept, with its log. If
 * the process is killed at any step, the next one goes on from there. */
static bool finish_restoring(const char *path, struct error *err)
{
    struct db_path restored = db_beside(path, RESTORED_ENDING),
                   kept = db_beside(path, REPLACED_ENDING);
    if (access(restored.chars, F_OK) < 0)
        return true;
    if (!is_absent(path)) {
        remove_database(kept.chars);
        if (!rename_durably(path, kept.chars, err))
            return false;
    }
    struct db_path log = db_beside(path, "-wal");
    if (!is_absent(log.chars) &&
        !rename_durably(log.chars, db_beside(kept.chars, "-wal").chars, err))
        return false;
    remove_database(path);
    return rename_durably(restored.chars, path, err);
}

struct registry *registry_open(const char *path, bool *is_unwritable, struct error *err)
{
    remove_database(db_beside(path, STAGED_ENDING).chars);
    *is_unwritable = !finish_restoring(path, err);
    if (*is_unwritable)
        return NULL;
    struct registry *registry = registry_new(err);
    bool is_new = is_absent(path);
    if (registry && (!is_new || create_file(registry, path, err)) && open_file(registry, path, err))
        return registry;
    *is_unwritable = registry && (is_new || db_is_unwritable(registry->db));
    registry_close(registry);
    return NULL;
}

struct registry *registry_open_in_memory(const char *path, struct error *err)
{
    struct registry *registry = registry_new(err);
    if (!registry)
        return NULL;
    sqlite3 *file = NULL;
    int64_t version = 0;
    bool ok = registry_connect(registry, REGISTRY_IN_MEMORY, DB_WRITE, err) &&
              (is_absent(path) ||
               (db_open(path, DB_FROZEN, &file, err) && read_stored_version(file, &version, err) &&
                db_exec(file, "VACUUM INTO '" REGISTRY_IN_MEMORY "'", err))) &&
              db_exec(registry->db, "PRAGMA temp_store = MEMORY", err) &&
              bring_up_to_date(registry, version, err);
    sqlite3_close(file);
    if (!ok)
        registry_close(take(registry));
    return registry;
}
