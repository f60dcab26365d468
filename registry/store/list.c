/* Listings of records and of catalogues. */
#include "registry/store/query.h"

#include "registry/store/filter.h"
#include "json/write.h"

struct listing {
    struct registry *registry;
    sqlite3_stmt *query;
    enum listed_form form;

    /* For LIST_BRIEF. */
    sqlite3_stmt *inputs; /* the names of one record's inputs */
    struct text brief;    /* the last record's JSON */
};

#define CHECKED_TEXT "(SELECT canonical FROM definition WHERE record_id = id), digest"

static const char *const forms[] = {
    [LIST_CANONICAL] = CHECKED_TEXT,
    [LIST_ORIGINAL] = CHECKED_TEXT ", (SELECT original FROM definition WHERE record_id = id)",
    [LIST_BRIEF] =
        "op_name,"
        " (SELECT " SHOWN_CATALOG_NAME " FROM catalog WHERE catalog.id = catalog_id),"
        " imply_type, op_pattern, dynamic_shape, id, n_rows, runnable,"
        " coalesce(extra ->> 'summary', compute),"
        " iif(json_type(extra, '$.summary') IN ('integer', 'real'), extra -> 'summary', '')",
};

static bool start(struct listing *listing, const struct filter *filter, enum listed_form form,
                  struct error *err)
{
    AUTO_TEXT struct text sql = { 0 };
    text_printf(&sql, "SELECT %s FROM record INDEXED BY record_in_order WHERE ", forms[form]);
    if (sql.failed)
        return fail_memory(err);
    if (!registry_begin_reading(listing->registry, err))
        return false;
    listing->query =
        filter_prepare(listing->registry, sql.data, filter, " ORDER BY catalog_id, id", err);
    if (!listing->query || form != LIST_BRIEF)
        return listing->query != NULL;
    listing->inputs = db_prepare(
        listing->registry->db, err,
        "SELECT name FROM operand WHERE record_id = ? AND NOT is_output ORDER BY position", "");
    return listing->inputs != NULL;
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
    sqlite3_finalize(listing->query);
    sqlite3_finalize(listing->inputs);
    registry_close(listing->registry);
    text_fini(&listing->brief);
    free(listing);
}

/* For a column that is never NULL, so that no text means that SQLite ran out of memory. */
static void put_text(struct text *json, const char *key, sqlite3_stmt *query, int column)
{
    const char *text = (const char *)sqlite3_column_text(query, column);
    json->failed |= !text;
    json_put_string(json, key, text ? text : "");
}

/* An import does not check the type of `summary`, and a number is listed as a number. */
static void put_summary(struct text *json, sqlite3_stmt *query, int column)
{
    const char *number = db_text(query, column + 1);
    if (*number)
        json_put_raw(json, "summary", number);
    else
        put_text(json, "summary", query, column);
}

static bool put_inputs(struct text *json, sqlite3_stmt *inputs, int64_t record_id,
                       struct error *err)
{
    sqlite3_reset(inputs);
    sqlite3_bind_int64(inputs, 1, record_id);
    json_begin(json, "inputs", '[');
    bool has_result;
    while (db_step(inputs, &has_result, err)) {
        if (!has_result) {
            json_end(json, ']');
            return true;
        }
        put_text(json, NULL, inputs, 0);
    }
    return false;
}

/* From the columns of forms[LIST_BRIEF]. */
static bool write_brief(struct listing *listing, struct error *err)
{
    sqlite3_stmt *query = listing->query;
    struct text *json = &listing->brief;
    text_set_size(json, 0);
    json_begin(json, NULL, '{');
    put_text(json, "op_name", query, 0);
    put_text(json, "catalog", query, 1);
    put_text(json, "imply_type", query, 2);
    put_text(json, "op_pattern", query, 3);
    json_put_bool(json, "dynamic_shape", sqlite3_column_int(query, 4));
    if (!put_inputs(json, listing->inputs, sqlite3_column_int64(query, 5), err))
        return false;
    json_put_int(json, "rows", sqlite3_column_int64(query, 6));
    json_put_bool(json, "runnable", sqlite3_column_int(query, 7));
    put_summary(json, query, 8);
    json_end(json, '}');
    return !json->failed || fail_memory(err);
}

bool listing_next(struct listing *listing, const char **json, struct error *err)
{
    bool has_result = false;
    sqlite3_stmt *query = listing->query;
    *json = NULL;
    if (!db_step(query, &has_result, err))
        return false;
    if (!has_result)
        return true;
    if (listing->form == LIST_BRIEF) {
        *json = write_brief(listing, err) ? listing->brief.data : NULL;
        return *json != NULL;
    }
    if (!record_verify(query, 0, err))
        return false;
    bool has_original =
        listing->form == LIST_ORIGINAL && sqlite3_column_type(query, 2) != SQLITE_NULL;
    *json = db_text(query, has_original ? 2 : 0);
    return **json || db_fail(listing->registry->db, err);
}

/* Under the name `user`, the caller sees their own catalogue, which may not be stored yet. */
static const char catalogs_sql[] =
    "SELECT name, iif(name = 'user', (SELECT id FROM catalog WHERE name = ?), id)"
    " FROM catalog AS stored WHERE name NOT GLOB 'user:*' ORDER BY stored.id";

static const char totals_sql[] = "SELECT count(*), count(DISTINCT op_name), sum(runnable)"
                                 " FROM record WHERE catalog_id = ?";

static bool put_catalog(struct text *json, sqlite3_stmt *catalog, sqlite3_stmt *totals,
                        struct error *err)
{
    bool has_result;
    sqlite3_reset(totals);
    sqlite3_bind_int64(totals, 1, sqlite3_column_int64(catalog, 1));
    if (!db_step(totals, &has_result, err))
        return false;
    json_begin(json, NULL, '{');
    put_text(json, "name", catalog, 0);
    json_put_int(json, "records", sqlite3_column_int64(totals, 0));
    json_put_int(json, "operators", sqlite3_column_int64(totals, 1));
    json_put_int(json, "runnable", sqlite3_column_int64(totals, 2));
    json_end(json, '}');
    return !json->failed || fail_memory(err);
}

bool registry_list_catalogs(struct registry *registry, struct text *json, struct error *err)
{
    AUTO(db_finalize) sqlite3_stmt *catalogs =
        db_prepare(registry->db, err, catalogs_sql, "t", registry->user_catalog);
    AUTO(db_finalize) sqlite3_stmt *totals = db_prepare(registry->db, err, totals_sql, "");
    bool has_result;
    while (totals && db_step(catalogs, &has_result, err)) {
        if (!has_result)
            return true;
        if (!put_catalog(json, catalogs, totals, err))
            break;
    }
    return false;
}
