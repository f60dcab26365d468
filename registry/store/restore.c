/* Checks a backup and puts it in the registry's place. Until the checks have passed, SQLite sees
 * only a private copy of it, and runs nothing that its schema says. */
#include "registry/store/backup.h"

#include "base/text.h"
#include "registry/store/open.h"
#include "registry/store/respell.h"
#include "registry/store/seal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

static bool copy_part(int from, off_t offset, int64_t size, const char *path, struct error *err)
{
    AUTO_CLOSE int to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    errno = to < 0 ? errno : EIO; /* for a file that shrinks meanwhile */
    for (off_t end = offset + size; to >= 0 && offset < end;)
        if (sendfile(to, from, &offset, (size_t)(end - offset)) <= 0)
            return fail_errno(err, "copy the backup to the state folder");
    return to >= 0 || fail_errno(err, "copy the backup to the state folder");
}

static bool copy_in(const struct backup_file *file, const char *staged, struct error *err)
{
    static const char magic[] = "SQLite format 3";
    struct stat info;
    char start[sizeof magic];
    if (fstat(file->fd, &info) < 0 || !S_ISREG(info.st_mode))
        return fail(err, ERR_BUFFER,
                    "send a file or a memfd with the call, and the parameter \"fd\": 0");
    if (file->log_bytes < 0 || file->log_bytes > info.st_size)
        return fail(err, ERR_ARGUMENT, "a log of %" PRId64 " bytes cannot be in a file of %" PRId64,
                    file->log_bytes, (int64_t)info.st_size);
    int64_t size = info.st_size - file->log_bytes;
    if (size == 0)
        return fail(err, ERR_ARGUMENT, "%s is empty", staged);
    if (size < SQLITE_HEADER_BYTES || pread(file->fd, start, sizeof start, 0) != sizeof start ||
        memcmp(start, magic, sizeof magic) != 0)
        return fail(err, ERR_ARGUMENT,
                    "%s is not a backup, which is an SQLite database; unpack it if it is "
                    "compressed, and give a file of records to 'opkiln ops import'",
                    staged);
    return copy_part(file->fd, 0, size, staged, err) &&
           (!file->log_bytes ||
            copy_part(file->fd, size, file->log_bytes, db_beside(staged, "-wal").chars, err));
}

/* Reads it before SQLite has had the file. */
static bool find_if_seal_is_broken(const char *staged, bool *is_broken, int64_t *size,
                                   struct error *err)
{
    struct stat info;
    AUTO_CLOSE int fd = open(staged, O_RDONLY | O_CLOEXEC);
    void *bytes = fd < 0 || fstat(fd, &info) < 0
                      ? MAP_FAILED
                      : mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED)
        return fail_errno(err, "read %s", staged);
    *size = info.st_size;
    *is_broken = seal_is_broken(bytes, (size_t)info.st_size);
    munmap(bytes, (size_t)info.st_size);
    return true;
}

/* The exclusive mode reads a log without making a file for its index. */
static bool connect_warily(struct registry *staged, const char *path, struct error *err)
{
    if (!registry_connect(staged, path, DB_WRITE, err))
        return false;
    sqlite3_db_config(staged->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(staged->db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    return db_exec(staged->db,
                   "PRAGMA cell_size_check = ON; PRAGMA locking_mode = EXCLUSIVE;"
                   "PRAGMA temp_store = MEMORY",
                   err);
}

/* Whether the statement has a result, and that is `wanted` unless this is NULL. */
static bool gives(sqlite3 *db, const char *sql, const char *wanted, bool *is_so, struct error *err)
{
    AUTO(db_finalize) sqlite3_stmt *query = db_prepare(db, err, sql, "");
    if (!db_step(query, is_so, err))
        return false;
    *is_so = *is_so && (!wanted || strcmp(db_text(query, 0), wanted) == 0);
    return true;
}

/* Each table, index, view and trigger must be one of the format's, word for word, and none may be
 * missing. ANALYZE's tables do no harm. */
static bool compare_schemas(sqlite3 *db, sqlite3 *model, struct error *err)
{
    static const char sql[] =
        "SELECT type || ' ' || quote(name), quote(tbl_name) || quote(sql) FROM sqlite_schema"
        " WHERE quote(sql) NOT IN (quote('CREATE TABLE sqlite_stat1(tbl,idx,stat)'),"
        " quote('CREATE TABLE sqlite_stat4(tbl,idx,neq,nlt,ndlt,sample)')) ORDER BY 1";
    AUTO(db_finalize) sqlite3_stmt *found = db_prepare(db, err, sql, "");
    AUTO(db_finalize) sqlite3_stmt *wanted = db_prepare(model, err, sql, "");
    bool has_found, has_wanted;
    while (db_step(found, &has_found, err) && db_step(wanted, &has_wanted, err)) {
        if (!has_found && !has_wanted)
            return true;
        int order = !has_found    ? 1
                    : !has_wanted ? -1
                                  : strcmp(db_text(found, 0), db_text(wanted, 0));
        if (order != 0 || strcmp(db_text(found, 1), db_text(wanted, 1)) != 0)
            return fail(err, ERR_ARGUMENT, "%s is not a registry as opkiln makes it: it %s %.100s",
                        sqlite3_db_filename(db, "main"),
                        order < 0   ? "also has the"
                        : order > 0 ? "lacks the"
                                    : "has another",
                        db_text(order > 0 ? wanted : found, 0));
    }
    return false;
}

static bool check_schema(sqlite3 *db, int64_t *version, struct error *err)
{
    bool has_catalogs = false, is_utf8 = false, has_no_format = false;
    if (!gives(db, "SELECT 1 FROM sqlite_schema WHERE name = 'catalog'", NULL, &has_catalogs,
               err) ||
        !gives(db, "PRAGMA encoding", "UTF-8", &is_utf8, err) ||
        !gives(db, "PRAGMA user_version", "0", &has_no_format, err))
        return false;
    if (!has_catalogs || !is_utf8 || has_no_format)
        return fail(err, ERR_ARGUMENT, "%s is an SQLite database, but not a registry of opkiln's",
                    sqlite3_db_filename(db, "main"));
    sqlite3 *model = NULL;
    bool ok = read_stored_version(db, version, err) && db_open(":memory:", DB_WRITE, &model, err) &&
              create_tables(model, *version, err) && compare_schemas(db, model, err);
    sqlite3_close(model);
    return ok;
}

static bool check_none(sqlite3 *db, const char *sql, const char *sign, struct error *err)
{
    bool found = false;
    return gives(db, sql, NULL, &found, err) && (!found || fail_damaged(db, sign, err));
}

/* SQLite takes the missing end of a last page for zeros. */
static bool check_whole(struct registry *staged, int64_t size, struct error *err)
{
    int64_t page_bytes = 0;
    return db_finish(db_prepare(staged->db, err, "PRAGMA page_size", ""), &page_bytes, err) &&
           (size % page_bytes == 0 || fail_damaged(staged->db, "it ends inside a page", err)) &&
           registry_verify(staged, err);
}

static bool check_rows(sqlite3 *db, struct error *err)
{
    return check_none(db, "PRAGMA foreign_key_check", "a row belongs to no record or catalogue",
                      err) &&
           check_none(db, "SELECT 1 FROM record WHERE id < 1", "a record has no number", err) &&
           check_none(db,
                      "SELECT 1 WHERE 2 != (SELECT count(*) FROM catalog"
                      " WHERE (id, name) IN (VALUES (1, 'builtin'), (2, 'user')))",
                      "it lacks the catalogue builtin or user", err) &&
           check_none(db,
                      "SELECT 1 FROM definition WHERE NOT json_valid(canonical) OR NOT "
                      "json_valid(coalesce(original, '0'))",
                      "a record is not JSON", err);
}

/* Clearing the digest has the built-in records imported again. Only the last step waits for the
 * disk, since a copy that fails is thrown away. */
static bool rebuild(struct registry *staged, int64_t version, struct error *err)
{
    sqlite3 *db = staged->db;
    return db_exec(db,
                   "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; UPDATE catalog SET "
                   "digest = NULL",
                   err) &&
           bring_up_to_date(staged, version, err) && check_rows(db, err) &&
           db_exec(db, "BEGIN", err) && respell_records(staged, STORE_ALL, err) &&
           db_exec(db, "COMMIT; PRAGMA synchronous = FULL; PRAGMA application_id = 0", err);
}

static bool stage(struct registry *staged, const char *path, const struct backup_file *file,
                  struct error *err)
{
    bool is_broken = false;
    int64_t size = 0, version = 0;
    return copy_in(file, path, err) && find_if_seal_is_broken(path, &is_broken, &size, err) &&
           (!is_broken ||
            fail(err, ERR_ARGUMENT, "%s is damaged (it does not match its checksum)", path)) &&
           connect_warily(staged, path, err) && check_schema(staged->db, &version, err) &&
           check_whole(staged, size, err) && rebuild(staged, version, err);
}

/* The checks speak of the copy, and of damage as if it were the registry's. */
static void blame_file(const struct backup_file *file, sqlite3 *db, const char *copy,
                       struct error *err)
{
    struct error said = *err;
    char *rest = strstr(said.message, copy), *advice = strstr(said.message, DAMAGE_ADVICE);
    int code = db ? sqlite3_errcode(db) : SQLITE_OK;
    bool is_damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_CONSTRAINT;
    if (advice)
        *advice = '\0';
    if (is_damaged)
        error_set(err, ERR_ARGUMENT, "%.512s is damaged (%s)", file->name, sqlite3_errmsg(db));
    else if (rest && (advice || said.code != ERR_SYSTEM))
        error_set(err, advice ? ERR_ARGUMENT : said.code, "%.512s%s", file->name,
                  rest + strlen(copy));
    error_append(err, "; nothing was restored");
}

struct registry *registry_stage(const char *path, const struct backup_file *file,
                                struct backup_totals *totals, struct error *err)
{
    struct db_path copy = db_beside(path, STAGED_ENDING);
    struct registry *staged = registry_new(err);
    remove_database(copy.chars);
    if (!staged || (stage(staged, copy.chars, file, err) && registry_count(staged, totals, err)))
        return staged;
    blame_file(file, staged->db, strrchr(copy.chars, '/'), err);
    registry_unstage(staged, path);
    return NULL;
}

void registry_unstage(struct registry *staged, const char *path)
{
    registry_close(staged);
    remove_database(db_beside(path, STAGED_ENDING).chars);
}

bool registry_is_sound(struct registry *writer, struct error *err)
{
    writer->is_verified = false;
    return registry_may_change(writer, err);
}

/* A database with a log cannot change the size of its pages. */
static bool match_page_size(sqlite3 *staged, sqlite3 *live, struct error *err)
{
    int64_t page_bytes = 0, wanted_bytes = 0;
    char sql[64];
    if (!db_finish(db_prepare(staged, err, "PRAGMA page_size", ""), &page_bytes, err) ||
        !db_finish(db_prepare(live, err, "PRAGMA page_size", ""), &wanted_bytes, err))
        return false;
    sqlite3_snprintf(sizeof sql, sql, "PRAGMA page_size = %d; VACUUM", (int)wanted_bytes);
    return page_bytes == wanted_bytes || db_exec(staged, sql, err);
}

bool registry_overwrite(struct registry *writer, struct registry *staged, struct error *err)
{
    bool ok = match_page_size(staged->db, writer->db, err) && db_copy(writer->db, staged->db, err);
    db_empty_log(writer->db);
    return registry_end_change(writer, ok, err);
}

bool registry_appoint(const char *path, struct error *err)
{
    return rename_durably(db_beside(path, STAGED_ENDING).chars,
                          db_beside(path, RESTORED_ENDING).chars, err);
}
