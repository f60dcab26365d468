/* Listings of records and of catalogues. */
#include "registry/store/query.h"

#include "base/format_view.h"
#include "ops/record/pattern.h"
#include "registry/read/canonical.h"
#include "registry/read/spelling.h"
#include "registry/store/private.h"

struct listing {
    struct registry *registry;
    sqlite3_stmt *rows;
    enum listed_form form;
    struct name name; /* bound to the statement, as are the patterns */
    struct text patterns;
};

#define CHECKED_TEXT "(SELECT canonical FROM definition WHERE record_id = id), digest"

static const char *const forms[] = {
    [LIST_CANONICAL] = CHECKED_TEXT,
    [LIST_ORIGINAL] = CHECKED_TEXT ", (SELECT original FROM definition WHERE record_id = id)",
    [LIST_BRIEF] =
        "json_object('op_name', op_name,"
        " 'catalog', (SELECT " SHOWN_CATALOG_NAME " FROM catalog WHERE catalog.id = catalog_id),"
        " 'imply_type', imply_type, 'op_pattern', op_pattern,"
        " 'dynamic_shape', json(iif(dynamic_shape, 'true', 'false')),"
        " 'inputs', (SELECT json_group_array(name) FROM operand"
        "            WHERE record_id = record.id AND NOT is_output),"
        " 'rows', n_rows, 'runnable', json(iif(runnable, 'true', 'false')),"
        " 'summary', coalesce(extra ->> 'summary', compute))",
};

/* Under a pattern, the formats in the rows play no part. ?10 lists the patterns that may offer the
 * format, and ?9 says that it is a plain one, of which there are several spellings. ?12 says that
 * our own operators run on it. */
static const char conditions[] =
    " FROM record INDEXED BY record_in_order WHERE catalog_id IN (?1, ?2)"
    " AND (?3 IS NULL OR name_key GLOB ?3)"
    " AND (?4 IS NULL OR op_pattern = ?4 COLLATE NOCASE)"
    " AND (?5 IS NULL OR imply_type = ?5 COLLATE NOCASE)"
    " AND ?6 != (NOT dynamic_shape) AND ?7 != (NOT runnable)"
    " AND (?8 IS NULL AND ?11 IS NULL OR EXISTS (SELECT 1 FROM cell WHERE record_id = id"
    "   AND (?8 IS NULL OR dtype = ?8 COLLATE NOCASE)"
    "   AND (?11 IS NULL OR CASE"
    "     WHEN is_dynamic_format AND (compute != '' OR extra ->> 'promotes') THEN ?12"
    "     WHEN is_dynamic_format THEN format = ?11 COLLATE NOCASE"
    "     WHEN op_pattern IN ('broadcast', 'formatAgnostic', 'reduce') THEN instr(?10, op_pattern)"
    "     WHEN ?9 THEN format IN ('', 'DefaultFormat', 'NCHW')"
    "     ELSE format = ?11 COLLATE NOCASE END)))"
    " ORDER BY catalog_id, id";

static void list_offering_patterns(int format, struct text *patterns)
{
    for (enum pattern pattern = PATTERN_BROADCAST; pattern < N_PATTERNS; pattern++)
        if (format >= 0 && pattern_may_offer(pattern, format))
            text_printf(patterns, "%s ", pattern_names[pattern]);
}

static bool start(struct listing *listing, const struct filter *filter, enum listed_form form,
                  struct error *err)
{
    struct scope scope;
    if (!registry_begin_reading(listing->registry, err) ||
        !scope_find(listing->registry, filter->catalog, &scope, err))
        return false;
    int format = filter->format ? format_find(filter->format) : -1;
    listing->name = name_key(filter->name ? filter->name : "");
    list_offering_patterns(format, &listing->patterns);
    AUTO_TEXT struct text sql = { 0 };
    text_printf(&sql, "SELECT %s%s", forms[form], conditions);
    if (sql.failed || listing->patterns.failed)
        return fail_memory(err);
    listing->rows = db_prepare(
        listing->registry->db, err, sql.data, "iitttiititti", scope.first, scope.last,
        filter->name ? listing->name.chars : NULL, filter->pattern, filter->backend,
        (int64_t)filter->dynamic_shape, (int64_t)filter->runnable,
        filter->dtype ? canonical_dtype(filter->dtype) : NULL, (int64_t)format_is_plain(format),
        text_string(&listing->patterns), filter->format ? canonical_format(filter->format) : NULL,
        (int64_t)format_is_runnable(format));
    return listing->rows != NULL;
}

struct listing *listing_new(const char *path, int64_t user, const struct filter *filter,
                            enum listed_form form, struct error *err)
{
    struct listing *listing = calloc(1, sizeof *listing);
    if (!listing) {
        (void)fail_memory(err);
        return NULL;
    }
    listing->registry = registry_open_reader(path, err);
    listing->form = form;
    if (listing->registry)
        registry_set_user(listing->registry, user);
    if (!listing->registry || !start(listing, filter, form, err))
        listing_free(take(listing));
    return listing;
}

void listing_free(struct listing *listing)
{
    if (!listing)
        return;
    sqlite3_finalize(listing->rows);
    registry_close(listing->registry);
    text_fini(&listing->patterns);
    free(listing);
}

bool listing_next(struct listing *listing, const char **json, struct error *err)
{
    bool has_row = false;
    sqlite3_stmt *row = listing->rows;
    *json = NULL;
    if (!db_step(row, &has_row, err) ||
        (has_row && listing->form != LIST_BRIEF && !record_verify(row, 0, err)))
        return false;
    bool has_original =
        listing->form == LIST_ORIGINAL && sqlite3_column_type(row, 2) != SQLITE_NULL;
    if (has_row)
        *json = db_text(row, has_original ? 2 : 0);
    return !has_row || **json || db_fail(listing->registry->db, err);
}

bool registry_list_catalogs(struct registry *registry, struct text *json, struct error *err)
{
    AUTO(db_finalize) sqlite3_stmt *row = db_prepare(
        registry->db, err,
        "SELECT json_group_array(json((SELECT json_object('name', name, 'records', count(*),"
        " 'operators', count(DISTINCT op_name), 'runnable', coalesce(sum(runnable), 0))"
        " FROM record WHERE catalog_id = listed.id)))"
        " FROM (SELECT iif(name = 'user', (SELECT id FROM catalog WHERE name = ?), id) AS id, name"
        "       FROM catalog AS stored WHERE name NOT GLOB 'user:*' ORDER BY stored.id) AS listed",
        "t", registry->user_catalog);
    bool has_row;
    if (!db_step(row, &has_row, err))
        return false;
    text_add(json, db_text(row, 0));
    return !json->failed || fail_memory(err);
}
