#include "registry/store/import.h"

#include "ops/plan/trial.h"
#include "ops/record/builtin.h"
#include "registry/read/canonical.h"
#include "registry/read/doubts.h"
#include "registry/read/reader.h"
#include "registry/read/spelling.h"
#include "registry/store/change.h"
#include "registry/store/lookup.h"
#include "registry/store/store.h"
#include "json/write.h"

#include <ctype.h>
#include <inttypes.h>

/* The records that this import has met, with their digests before and after it. Changes are counted
 * from this table at the end, so a record that the import itself replaces counts once. */
static const char create_seen[] =
    "CREATE TEMP TABLE seen (record_id INTEGER PRIMARY KEY, old INTEGER, new INTEGER NOT NULL,"
    " file TEXT NOT NULL, line INTEGER NOT NULL)";

static const char find_twin_sql[] =
    "SELECT id, coalesce(original, canonical), file, line"
    " FROM record JOIN definition ON definition.record_id = id LEFT JOIN seen ON seen.record_id = "
    "id"
    " WHERE (catalog_id, op_name, imply_type, processor, op_pattern, dynamic_shape,"
    " dynamic_compile_static) = (?, ?, ?, ?, ?, ?, ?)";

static const char mark_seen_sql[] =
    "INSERT INTO seen VALUES (?, nullif(?, 0), ?, ?, ?) ON CONFLICT DO UPDATE"
    " SET new = excluded.new, file = excluded.file, line = excluded.line";

/* Deletes the older records of each operator that this import defines with `compute`. A new pattern
 * or flag gives a record a new identity, so the old one would otherwise stay and be found first. */
static const char supersede_sql[] =
    "DELETE FROM record WHERE id IN (SELECT earlier.id FROM"
    " (SELECT DISTINCT catalog_id, op_name, imply_type FROM seen CROSS JOIN record ON id = "
    "record_id"
    "  WHERE compute != '') CROSS JOIN record AS earlier USING (catalog_id, op_name, imply_type)"
    " WHERE earlier.id NOT IN (SELECT record_id FROM seen)) RETURNING op_name, imply_type";

/* Earlier releases stored the AI CPU's ops-info and every CustomRegOp as TBE. Such a record would
 * be found before the one that the same file gives now. */
static const char supersede_misread_sql[] =
    "DELETE FROM record WHERE id IN (SELECT earlier.id FROM seen CROSS JOIN record AS new ON "
    "new.id = record_id"
    " CROSS JOIN record AS earlier USING (catalog_id, op_name)"
    " WHERE new.imply_type != 'TBE' AND earlier.imply_type = 'TBE' AND earlier.id NOT IN (SELECT "
    "record_id FROM seen)"
    " AND (earlier.extra ->> '$.\"opInfo.engine\"' = new.extra ->> '$.\"opInfo.engine\"'"
    " OR earlier.extra ->> 'target' = new.extra ->> 'target')) RETURNING op_name, imply_type";

struct import {
    struct reader reader;
    struct registry *registry;
    struct import_request *request;
    struct import_counts *counts;
    int64_t catalog_id;
    bool is_users;     /* the catalogue is `user` */
    int64_t n_records; /* that the files have brought so far */
    const char *file;
    bool has_hit_a_record; /* in this file */
    struct error first_flaw;
    struct store store;
    sqlite3_stmt *find_twin;
    sqlite3_stmt *find_builtin;
    sqlite3_stmt *mark_seen;
};

/* The record with the same identity that the catalogue has already. */
struct twin {
    int64_t id; /* 0 if there is none */
    int64_t digest;
    struct error seen_at; /* "file:line", if this import brought it */
};

static void report(struct import *import, int64_t n_before, struct import_problem problem)
{
    problem.file = import->file;
    if (n_before < MAX_LISTED_PROBLEMS && import->request->on_problem)
        import->request->on_problem(import->request, &problem);
}

static bool may_continue(struct import *import, struct error *err)
{
    const atomic_bool *cancelled = import->request->cancelled;
    import->has_hit_a_record = true;
    return !cancelled || !*cancelled || fail(err, ERR_UNAVAILABLE, "the client has gone");
}

static bool note_flaw(struct import *import, int line, const struct flaw *flaw, struct error *err)
{
    if (flaw->err.code == ERR_MEMORY)
        return fail_memory(err);
    if (import->counts->invalid == 0)
        error_set(&import->first_flaw, ERR_ARGUMENT, "%s:%d: %s%s%s", import->file, line,
                  flaw->field, *flaw->field ? ": " : "", flaw->err.message);
    report(import, import->counts->invalid++,
           (struct import_problem){ NULL, line, flaw->field, flaw->err.message, true });
    return true;
}

static bool find_twin(struct import *import, const cJSON *tree, struct twin *twin,
                      struct error *err)
{
    static const char *const texts[] = { "op_name", "imply_type", "processor", "op_pattern" };
    static const char *const flags[] = { "dynamic_shape", "dynamic_compile_static" };
    sqlite3_stmt *query = import->find_twin;
    int column = 2;
    for (int i = 0; i < COUNT_OF(texts); i++)
        sqlite3_bind_text(query, column++, tree_string(tree, texts[i]), -1, NULL);
    for (int i = 0; i < COUNT_OF(flags); i++)
        sqlite3_bind_int(query, column++, tree_flag(tree, flags[i]));
    bool found = false;
    bool ok = db_step(query, &found, err);
    twin->id = found ? sqlite3_column_int64(query, 0) : 0;
    twin->digest = found ? record_digest(db_text(query, 1)) : 0;
    twin->seen_at.message[0] = '\0';
    if (found && sqlite3_column_type(query, 2) != SQLITE_NULL)
        error_set(&twin->seen_at, STATUS_OK, "%s:%d", db_text(query, 2),
                  sqlite3_column_int(query, 3));
    sqlite3_reset(query);
    return ok;
}

static void note_repeat(struct import *import, int line, const cJSON *tree, const struct twin *twin,
                        bool later_wins)
{
    struct error note;
    error_set(&note, STATUS_OK, "%s repeats the record at %s, %s", tree_string(tree, "op_name"),
              twin->seen_at.message, later_wins ? "and replaces it" : "and is dropped");
    report(import, import->counts->repeated++,
           (struct import_problem){ NULL, line, "", note.message, false });
}

/* The checks that need more than the record: whether its name is a primitive's, and whether it can
 * run. The tests prove that of the built-in records, so a daemon's first start need not. */
static bool check_record(struct import *import, struct stored_record *record, struct flaw *flaw)
{
    const char *op_name = tree_string(record->tree, "op_name");
    int64_t is_taken = 0;
    if (import->is_users && !db_rerun(import->find_builtin, &is_taken, &flaw->err, "it",
                                      (int64_t)BUILTIN_ID, name_key(op_name).chars))
        return false;
    if (is_taken)
        return fail_field(flaw, "op_name",
                          "%s is a built-in operator; rename it, or import into a catalogue other "
                          "than " USER_CATALOG,
                          op_name);
    record->is_runnable = import->catalog_id == BUILTIN_ID;
    if (record->is_runnable ||
        record_check_definition(record->canonical, &record->is_runnable, &flaw->err))
        return true;
    flaw_set_field(flaw, "compute");
    return !*tree_string(record->tree, "compute") && flaw->err.code != ERR_MEMORY;
}

static bool check_quota(const char *quota, const char *unit, int64_t amount, int64_t most,
                        struct error *err)
{
    return !most || amount <= most ||
           fail(err, ERR_LIMIT, "the import passes the quota '%s', of %" PRId64 " %s for each user",
                quota, most, unit);
}

static bool check_totals(struct import *import, struct error *err)
{
    const struct import_request *request = import->request;
    if (!request->max_records && !request->max_bytes)
        return true;
    AUTO(db_finalize) sqlite3_stmt *query = db_prepare(
        import->registry->db, err,
        "SELECT count(*), total(length(CAST(canonical || coalesce(original, '') AS BLOB)))"
        " FROM record JOIN definition ON record_id = id WHERE catalog_id = ?",
        "i", import->catalog_id);
    bool has_result;
    return db_step(query, &has_result, err) &&
           check_quota("records", "records", sqlite3_column_int64(query, 0), request->max_records,
                       err) &&
           check_quota("record_bytes", "bytes", sqlite3_column_int64(query, 1), request->max_bytes,
                       err);
}

static void report_warnings(struct import *import, int line, const cJSON *tree)
{
    struct warnings *warnings = &import->reader.warnings;
    find_doubts(tree, warnings);
    for (int i = 0; i < warnings->n; i++)
        report(import, import->counts->warnings++,
               (struct import_problem){ NULL, line, warnings->items[i].field,
                                        warnings->items[i].message, false });
}

static bool take_record(struct import *import, int line, cJSON *tree, const char *original,
                        struct error *err)
{
    struct flaw flaw;
    flaw.field[0] = '\0';
    if (!make_canonical(tree, &import->reader.warnings, &flaw))
        return note_flaw(import, line, &flaw, err);
    AUTO_TEXT struct text printed = { 0 };
    json_put_tree(&printed, NULL, tree);
    if (printed.failed)
        return fail_memory(err);
    const char *canonical = printed.data;
    struct stored_record record = {
        .catalog_id = import->catalog_id,
        .tree = tree,
        .canonical = canonical,
        .original = original && strcmp(original, canonical) != 0 ? original : NULL,
        .digest = record_digest(canonical),
    };
    if (!check_record(import, &record, &flaw))
        return note_flaw(import, line, &flaw, err);

    if (import->catalog_id != BUILTIN_ID)
        report_warnings(import, line, tree);

    /* Most imported records have no kernel in opkiln, which needs no warning. A record that has the
     * name of one of opkiln's operators and still cannot run gets one. */
    if (!record.is_runnable && *flaw.field && primitive_find(tree_string(tree, "op_name")) &&
        flaw.err.code == ERR_ARGUMENT) {
        error_append(&flaw.err, "; it is stored, but cannot run");
        report(import, import->counts->warnings++,
               (struct import_problem){ NULL, line, "", flaw.err.message, false });
    }

    if (record.is_runnable && import->catalog_id != BUILTIN_ID && *flaw.err.message)
        report(import, import->counts->warnings++,
               (struct import_problem){ NULL, line, "", flaw.err.message, false });

    struct twin twin;
    if (!find_twin(import, tree, &twin, err))
        return false;
    /* Of two records with one identity, MindSpore keeps the first, while the tool that builds
     * ops-info keeps the last. Only a record from ops-info or msopgen has no `original`. */
    if (*twin.seen_at.message) {
        note_repeat(import, line, tree, &twin, !original);
        if (original)
            return true;
    }
    import->n_records += !*twin.seen_at.message;
    if (!check_quota("records", "records", import->n_records, import->request->max_records, err))
        return false;
    int64_t digest = record.original ? record_digest(original) : record.digest;
    record.id = twin.id; /* which keeps its place in the order of registration */
    return (digest == twin.digest || store_put(&import->store, &record, err)) &&
           db_rerun(import->mark_seen, NULL, err, "iiiti", record.id, twin.digest, digest,
                    import->file, (int64_t)line);
}

static bool on_record(struct reader *reader, int line, cJSON *tree, const char *original,
                      struct error *err)
{
    struct import *import = CONTAINER_OF(reader, struct import, reader);
    bool ok = may_continue(import, err) && take_record(import, line, tree, original, err);
    reader->warnings.n = 0;
    return ok;
}

static bool on_flaw(struct reader *reader, int line, const struct flaw *flaw, struct error *err)
{
    struct import *import = CONTAINER_OF(reader, struct import, reader);
    reader->warnings.n = 0;
    return may_continue(import, err) && note_flaw(import, line, flaw, err);
}

static bool read_files(struct import *import, struct error *err)
{
    struct import_request *request = import->request;
    bool has_any = false;
    for (int i = 0; i < request->n_files; i++) {
        AUTO_TEXT struct text contents = { 0 };
        import->has_hit_a_record = false;
        import->reader.is_optional = request->is_optional && request->is_optional(request, i);
        if (!request->read_file(request, i, &import->file, &contents, err))
            return false;
        if (contents.failed)
            return fail_memory(err);
        if (!read_records(&import->reader, &contents, err)) {
            error_prefix(err, "%s:%s", import->file,
                         isdigit((unsigned char)*err->message) ? "" : " ");
            return false;
        }
        has_any |= import->has_hit_a_record;
        if (import->has_hit_a_record)
            continue;
        if (!import->reader.is_optional)
            return fail(err, ERR_ARGUMENT, "%s holds no records", import->file);
        report(import, import->counts->warnings++,
               (struct import_problem){ NULL, 1, "", "it holds no records, and is passed over",
                                        false });
    }
    if (!has_any)
        return fail(err, ERR_ARGUMENT, "none of the files holds records");
    int64_t n_invalid = import->counts->invalid;
    if (n_invalid == 0 || request->skip_invalid)
        return true;
    *err = import->first_flaw;
    if (n_invalid > 1)
        error_append(err,
                     " (the first of %" PRId64 " bad records, which --skip-invalid leaves out)",
                     n_invalid);
    return false;
}

static void note_change(struct import *import, const char *op_name, const char *imply_type,
                        const char *change, int64_t *count)
{
    struct import_request *request = import->request;
    const struct import_counts *counts = import->counts;
    if (request->on_change &&
        counts->added + counts->replaced + counts->removed < MAX_LISTED_CHANGES)
        request->on_change(request, op_name, imply_type, change);
    ++*count;
}

static bool supersede(struct import *import, const char *sql, struct error *err)
{
    AUTO(db_finalize) sqlite3_stmt *query = db_prepare(import->registry->db, err, sql, "");
    bool has_result;
    while (db_step(query, &has_result, err)) {
        if (!has_result)
            return true;
        note_change(import, db_text(query, 0), db_text(query, 1), "removed",
                    &import->counts->removed);
    }
    return false;
}

static bool count_changes(struct import *import, struct error *err)
{
    struct import_counts *counts = import->counts;
    AUTO(db_finalize) sqlite3_stmt *query =
        db_prepare(import->registry->db, err,
                   "SELECT old IS NULL, old = new, op_name, imply_type"
                   " FROM seen CROSS JOIN record ON id = record_id ORDER BY record_id",
                   "");
    bool has_result;
    while (db_step(query, &has_result, err)) {
        if (!has_result)
            return true;
        bool is_new = sqlite3_column_int(query, 0), is_same = sqlite3_column_int(query, 1);
        if (is_same)
            counts->unchanged++;
        else
            note_change(import, db_text(query, 2), db_text(query, 3), is_new ? "added" : "replaced",
                        is_new ? &counts->added : &counts->replaced);
    }
    return false;
}

static bool prepare(struct import *import, struct error *err)
{
    sqlite3 *db = import->registry->db;
    if (!db_exec(db, create_seen, err) || !store_init(&import->store, db, err))
        return false;
    import->find_twin = db_prepare(db, err, find_twin_sql, "i", import->catalog_id);
    import->mark_seen = db_prepare(db, err, mark_seen_sql, "");
    import->find_builtin = db_prepare(
        db, err, "SELECT 1 FROM record WHERE catalog_id = ? AND name_key = ? AND compute = ''", "");
    return import->find_twin && import->mark_seen && import->find_builtin;
}

/* Within the caller's transaction. */
static bool import_into(struct registry *registry, int64_t catalog_id,
                        struct import_request *request, struct import_counts *counts,
                        struct error *err)
{
    struct import import = { { on_record, on_flaw }, registry, request, counts, catalog_id };
    import.is_users = strcmp(request->catalog, USER_CATALOG) == 0;
    bool ok = prepare(&import, err) && read_files(&import, err) &&
              supersede(&import, supersede_sql, err) &&
              supersede(&import, supersede_misread_sql, err) && check_totals(&import, err) &&
              count_changes(&import, err);
    store_fini(&import.store);
    sqlite3_finalize(import.find_twin);
    sqlite3_finalize(import.find_builtin);
    sqlite3_finalize(import.mark_seen);
    return ok && db_exec(registry->db, "DROP TABLE seen", err);
}

static bool check_catalog_name(const char *name, struct error *err)
{
    if (strcmp(name, BUILTIN_CATALOG) == 0)
        return fail(err, ERR_PERMISSION, "the catalogue " BUILTIN_CATALOG " is read-only");
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || (name[length] && strchr("_-.+", name[length])))
        length++;
    return (length > 0 && length <= MAX_CATALOG_NAME_BYTES && !name[length]) ||
           fail(err, ERR_ARGUMENT,
                "a catalogue's name is 1 to %d letters, digits and signs of _-.+, not '%.80s'",
                MAX_CATALOG_NAME_BYTES, name);
}

/* A program that registers its operators at each start can then run from a prepared state folder.
 */
static bool end_trial(sqlite3 *db, bool ok, const struct import_request *request,
                      const struct import_counts *counts, struct error *err)
{
    db_roll_back(db);
    if (!ok || (counts->unchanged && counts->added + counts->replaced + counts->removed == 0))
        return ok;
    *err = *request->refusal;
    return false;
}

bool registry_import(struct registry *registry, struct import_request *request,
                     struct import_counts *counts, struct error *err)
{
    *counts = (struct import_counts){ 0 };
    sqlite3 *db = registry->db;
    struct scope scope;
    bool is_users = strcmp(request->catalog, USER_CATALOG) == 0;
    bool ok =
        check_catalog_name(request->catalog, err) &&
        (request->refusal ? db_exec(db, "BEGIN", err) : registry_begin_change(registry, err)) &&
        db_finish(db_prepare(db, err, "INSERT OR IGNORE INTO catalog (name) VALUES (?)", "t",
                             is_users ? registry->user_catalog : request->catalog),
                  NULL, err) &&
        scope_find(registry, request->catalog, &scope, err) &&
        import_into(registry, scope.first, request, counts, err);
    if (request->refusal ? end_trial(db, ok, request, counts, err)
                         : registry_end_change(registry, ok, err))
        return true;
    counts->added = counts->replaced = counts->removed = counts->unchanged = 0;
    error_append(err, "; nothing was stored");
    return false;
}

static bool read_builtins(struct import_request *request, int index, const char **name,
                          struct text *contents, struct error *err)
{
    (void)request, (void)index, (void)err;
    *name = BUILTIN_CATALOG;
    builtin_put_all(contents);
    return true;
}

bool import_builtins(struct registry *registry, struct error *err)
{
    struct import_request request = { .catalog = BUILTIN_CATALOG,
                                      .n_files = 1,
                                      .read_file = read_builtins };
    struct import_counts counts = { 0 };
    return db_finish(db_prepare(registry->db, err, "DELETE FROM record WHERE catalog_id = ?", "i",
                                (int64_t)BUILTIN_ID),
                     NULL, err) &&
           import_into(registry, BUILTIN_ID, &request, &counts, err);
}
