#include "registry/store/backup.h"

#include "base/system.h"
#include "registry/store/connection.h"
#include "registry/store/seal.h"

#include <sys/mman.h>

bool registry_count(struct registry *registry, struct backup_totals *totals, struct error *err)
{
    AUTO(db_finalize) sqlite3_stmt *query =
        db_prepare(registry->db, err,
                   "SELECT count(DISTINCT catalog_id), count(*) FROM record WHERE catalog_id != ?",
                   "i", (int64_t)BUILTIN_ID);
    bool has_result;
    if (!db_step(query, &has_result, err))
        return false;
    *totals =
        (struct backup_totals){ sqlite3_column_int64(query, 0), sqlite3_column_int64(query, 1) };
    return true;
}

/* SQLite writes straight into the memory, which has just the room for `from`. */
static bool copy_into(unsigned char *bytes, int64_t size, sqlite3 *from, struct error *err)
{
    sqlite3 *copy = NULL;
    bool ok =
        db_open(":memory:", DB_WRITE, &copy, err) &&
        (sqlite3_deserialize(copy, "main", bytes, 0, size, 0) == SQLITE_OK || db_fail(copy, err)) &&
        db_copy(copy, from, err);
    sqlite3_close(copy);
    return ok;
}

int registry_back_up(struct registry *reader, struct backup_totals *totals, struct error *err)
{
    int64_t size = 0;
    reader->is_verified = false;
    sqlite3_db_release_memory(reader->db);
    if (!registry_verify(reader, err) || !registry_count(reader, totals, err) ||
        !db_finish(
            db_prepare(reader->db, err,
                       "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
                       ""),
            &size, err))
        return -1;
    AUTO_CLOSE int fd = memfd_new("opkiln-backup", (size_t)size, err);
    if (fd < 0)
        return -1;
    unsigned char *bytes = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED) {
        error_set_errno(err, "map the backup");
        return -1;
    }
    bool ok = copy_into(bytes, size, reader->db, err);
    if (ok)
        seal_backup(bytes, (size_t)size);
    munmap(bytes, (size_t)size);
    return ok ? take_fd(&fd) : -1;
}
