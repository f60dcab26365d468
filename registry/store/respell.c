#include "registry/store/respell.h"

#include "registry/read/canonical.h"
#include "registry/store/connection.h"
#include "registry/store/store.h"
#include "json/exact.h"
#include "json/write.h"

#include <errno.h>

/* One record at a time, since storing one would disturb a statement that is under way. */
static const char next_sql[] =
    "SELECT id, catalog_id, runnable, canonical, coalesce(original, canonical)"
    " FROM record CROSS JOIN definition ON record_id = id WHERE id > ? AND +catalog_id != ? ORDER "
    "BY id LIMIT 1";

/* Past the next string of a record's text, or at its end. */
static const char *skip_string(const char *at, bool *has_wrong_escape)
{
    for (int n_quotes = 0; *at && n_quotes < 2;) {
        if (*at == '\\')
            *has_wrong_escape |= json_skip_escape(&at) != NULL;
        else
            n_quotes += *at++ == '"';
    }
    return at;
}

/* An earlier release took a \u that four hex digits did not follow. Whoever wrote such a string did
 * not double its backslashes, so the \b of "C:\users\bob" is no backspace either. */
static void add_with_escapes_mended(struct text *mended, const char *original)
{
    for (const char *at = original; *at;) {
        bool is_as_typed = false;
        const char *start = at, *end = skip_string(at, &is_as_typed);
        while (is_as_typed && (at = memchr(at, '\\', (size_t)(end - at)))) {
            const char *escape = at;
            if (json_skip_escape(&at) || strchr("bfnrt", escape[1])) {
                text_add_bytes(mended, start, (size_t)(escape + 1 - start));
                start = escape; /* so it is written twice */
            }
        }
        text_add_bytes(mended, start, (size_t)(end - start));
        at = end;
    }
}

/* Whether an earlier release, which read with cJSON alone, lost something of the original. */
static bool was_misread(const char *original, const cJSON *exact, bool *is_so)
{
    AUTO_JSON cJSON *rounded = cJSON_Parse(original);
    AUTO_TEXT struct text then = { 0 };
    AUTO_TEXT struct text now = { 0 };
    json_put_tree(&then, NULL, rounded);
    json_put_tree(&now, NULL, exact);
    *is_so = strcmp(text_string(&then), text_string(&now)) != 0;
    return !then.failed && !now.failed;
}

/* A record that is read again must not take another's place. */
static bool keep_identity(cJSON *tree, cJSON *stored, struct error *err)
{
    static const char *const keys[] = { "op_name", "imply_type", "processor", "op_pattern" };
    for (int i = 0; i < COUNT_OF(keys); i++) {
        cJSON *value = tree_get(tree, keys[i]);
        if (value && !cJSON_SetValuestring(value, tree_string(stored, keys[i])))
            return fail_memory(err);
    }
    return true;
}

/* Fails for lack of memory, or else for damage. */
static cJSON *parse_stored(sqlite3 *db, const char *text, struct error *err)
{
    errno = 0;
    AUTO_JSON cJSON *tree = json_parse_exactly(text);
    if (cJSON_IsObject(tree))
        return take(tree);
    (void)(errno == ENOMEM ? fail_memory(err) : fail_damaged(db, "a record is not JSON", err));
    return NULL;
}

/* The canonical record, as this release reads it. NULL with STATUS_OK if it would refuse it. */
static cJSON *read_again(sqlite3_stmt *next, const char *mended, struct error *err)
{
    sqlite3 *db = sqlite3_db_handle(next);
    AUTO_JSON cJSON *stored = parse_stored(db, db_text(next, 3), err);
    if (!stored)
        return NULL;
    /* Without an original that parses, there is nothing to correct it from. */
    errno = 0;
    AUTO_JSON cJSON *original = json_parse_exactly(mended);
    bool needs_original = false;
    if (cJSON_IsObject(original) ? !was_misread(db_text(next, 4), original, &needs_original)
                                 : errno == ENOMEM) {
        (void)fail_memory(err);
        return NULL;
    }
    struct flaw flaw = { .field = "" };
    if (make_canonical(stored, NULL, &flaw) &&
        (!needs_original ||
         (make_canonical(original, NULL, &flaw) && keep_identity(original, stored, &flaw.err))))
        return needs_original ? take(original) : take(stored);
    error_set(err, flaw.err.code == ERR_MEMORY ? ERR_MEMORY : STATUS_OK, "%s", flaw.err.message);
    return NULL;
}

/* Of the record that `next` stands at. One that this release would refuse is left as it is. */
static bool respell(struct store *store, sqlite3_stmt *next, enum respelling which,
                    struct error *err)
{
    AUTO_TEXT struct text original = { 0 };
    add_with_escapes_mended(&original, db_text(next, 4));
    if (original.failed || !original.size)
        return fail_memory(err);
    AUTO_JSON cJSON *tree = read_again(next, original.data, err);
    if (!tree)
        return err->code == STATUS_OK;
    AUTO_TEXT struct text canonical = { 0 };
    json_put_tree(&canonical, NULL, tree);
    if (canonical.failed)
        return fail_memory(err);
    if (which == STORE_IF_CHANGED && strcmp(canonical.data, db_text(next, 3)) == 0 &&
        strcmp(original.data, db_text(next, 4)) == 0)
        return true;
    struct stored_record record = {
        .id = sqlite3_column_int64(next, 0),
        .catalog_id = sqlite3_column_int64(next, 1),
        .tree = tree,
        .canonical = canonical.data,
        .original = strcmp(original.data, canonical.data) != 0 ? original.data : NULL,
        .digest = record_digest(canonical.data),
        .is_runnable = sqlite3_column_int(next, 2),
    };
    sqlite3_reset(next);
    return store_put(store, &record, err);
}

bool respell_records(struct registry *registry, enum respelling which, struct error *err)
{
    AUTO(store_fini) struct store store = { 0 };
    AUTO(db_finalize) sqlite3_stmt *next =
        db_prepare(registry->db, err, next_sql, "ii", (int64_t)0, (int64_t)BUILTIN_ID);
    if (!next || !store_init(&store, registry->db, err))
        return false;
    bool has_result;
    while (db_step(next, &has_result, err)) {
        if (!has_result)
            return true;
        int64_t id = sqlite3_column_int64(next, 0);
        if (!respell(&store, next, which, err))
            break;
        sqlite3_reset(next);
        sqlite3_bind_int64(next, 1, id);
    }
    return false;
}
