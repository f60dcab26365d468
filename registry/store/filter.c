#include "registry/store/filter.h"

#include "base/format_view.h"
#include "base/vocabulary.h"
#include "ops/record/pattern.h"
#include "registry/store/glob.h"
#include "registry/store/lookup.h"

#include <inttypes.h>
#include <stdio.h>

/* The user's text is never in the SQL, but bound to it. */
struct condition {
    struct registry *registry;
    struct text sql;
    struct text values; /* each followed by a NUL */
    int n_values;
};

static void condition_fini(struct condition *condition)
{
    text_fini(&condition->sql);
    text_fini(&condition->values);
}

/* `sql` has one question mark. */
static void add_bound(struct condition *condition, const char *sql, const char *value)
{
    text_add(&condition->sql, sql);
    text_add_bytes(&condition->values, value, strlen(value) + 1);
    condition->n_values++;
}

void filter_next_value(const char **rest, struct name *value)
{
    const char *end = *rest;
    while (*end && *end != ',' && (size_t)(end - *rest) < sizeof value->chars)
        end = glob_skip_item(end);
    end = strchrnul(end, ',');
    snprintf(value->chars, sizeof value->chars, "%.*s",
             (int)min_i64(end - *rest, sizeof value->chars), *rest);
    trim(value->chars);
    *rest = *end ? end + 1 : NULL;
}

/* Each of these adds the test for one value. */
typedef bool test_fn(struct condition *condition, const char *value, struct error *err);

static bool test_catalog(struct condition *condition, const char *value, struct error *err)
{
    struct scope scope;
    if (strpbrk(value, GLOB_SIGNS)) {
        add_bound(condition, "((" IS_SHARED_CATALOG " OR name = ?)",
                  condition->registry->user_catalog);
        add_bound(condition, " AND glob_matches(?, " SHOWN_CATALOG_NAME "))", value);
        return true;
    }
    if (!scope_find(condition->registry, value, &scope, err))
        return false;
    text_printf(&condition->sql, "id = %" PRId64, scope.first);
    return true;
}

static bool test_name(struct condition *condition, const char *value, struct error *err)
{
    (void)err;
    if (strpbrk(value, GLOB_SIGNS))
        add_bound(condition, "glob_matches_operator(?, op_name)", value);
    else
        add_bound(condition, "name_key = ?", name_key(value).chars);
    return true;
}

static bool test_pattern(struct condition *condition, const char *value, struct error *err)
{
    (void)err;
    add_bound(condition, "op_pattern = ? COLLATE NOCASE", value);
    return true;
}

static bool test_backend(struct condition *condition, const char *value, struct error *err)
{
    (void)err;
    add_bound(condition, "imply_type = ? COLLATE NOCASE", value);
    return true;
}

static bool test_dtype(struct condition *condition, const char *value, struct error *err)
{
    (void)err;
    add_bound(condition, "dtype = ? COLLATE NOCASE", canonical_dtype(value));
    return true;
}

/* A record with an op_pattern gets its formats from that pattern, and not from its dtype rows. */
static bool test_format(struct condition *condition, const char *value, struct error *err)
{
    (void)err;
    struct text *sql = &condition->sql;
    const char *name = canonical_format(value);
    int format = format_find(name);
    text_printf(sql,
                "CASE WHEN is_dynamic_format AND (compute != '' OR extra ->> 'promotes') THEN %d",
                format_is_runnable(format));
    add_bound(condition, " WHEN is_dynamic_format THEN format = ? COLLATE NOCASE", name);
    for (enum pattern pattern = PATTERN_BROADCAST; pattern < N_PATTERNS; pattern++)
        text_printf(sql, " WHEN op_pattern = '%s' THEN %d", pattern_names[pattern],
                    format >= 0 && pattern_may_offer(pattern, format));
    if (format_is_default(format))
        text_add(sql, " ELSE format IN ('', 'DefaultFormat', 'NCHW') END");
    else
        add_bound(condition, " ELSE format = ? COLLATE NOCASE END", name);
    return true;
}

/* Adds that one of the values passes the test, unless `values` is NULL. */
static bool add_any(struct condition *condition, const char *values, test_fn *test,
                    struct error *err)
{
    if (!values)
        return true;
    text_add(&condition->sql, " AND (");
    for (int n = 0; values; n++) {
        struct name value;
        if (n == MAX_FILTER_VALUES)
            return fail(err, ERR_LIMIT, "a filter has at most %d values", MAX_FILTER_VALUES);
        filter_next_value(&values, &value);
        text_add(&condition->sql, n ? " OR " : "");
        if (!test(condition, value.chars, err))
            return false;
    }
    text_add(&condition->sql, ")");
    return true;
}

static bool add_catalogs(struct condition *condition, const char *catalogs, struct error *err)
{
    struct scope scope;
    if (!catalogs || !strpbrk(catalogs, "," GLOB_SIGNS)) {
        if (!scope_find(condition->registry, catalogs, &scope, err))
            return false;
        text_printf(&condition->sql, "catalog_id IN (%" PRId64 ", %" PRId64 ")", scope.first,
                    scope.last);
        return true;
    }
    text_add(&condition->sql, "catalog_id IN (SELECT id FROM catalog WHERE 1");
    bool ok = add_any(condition, catalogs, test_catalog, err);
    text_add(&condition->sql, ")");
    return ok;
}

static bool add_cells(struct condition *condition, const struct filter *filter, struct error *err)
{
    if (!filter->dtype && !filter->format)
        return true;
    text_add(&condition->sql, " AND EXISTS (SELECT 1 FROM cell WHERE record_id = record.id");
    bool ok = add_any(condition, filter->dtype, test_dtype, err) &&
              add_any(condition, filter->format, test_format, err);
    text_add(&condition->sql, ")");
    return ok;
}

static void add_flag(struct condition *condition, const char *column, enum wanted wanted)
{
    if (wanted != WANT_EITHER)
        text_printf(&condition->sql, " AND %s%s", wanted == WANT_NO ? "NOT " : "", column);
}

sqlite3_stmt *filter_prepare(struct registry *registry, const char *before,
                             const struct filter *filter, const char *after, struct error *err)
{
    AUTO(condition_fini) struct condition condition = { registry };
    text_add(&condition.sql, before);
    if (!add_catalogs(&condition, filter->catalog, err) ||
        !add_any(&condition, filter->name, test_name, err) ||
        !add_any(&condition, filter->pattern, test_pattern, err) ||
        !add_any(&condition, filter->backend, test_backend, err))
        return NULL;
    add_flag(&condition, "dynamic_shape", filter->dynamic_shape);
    add_flag(&condition, "runnable", filter->runnable);
    if (!add_cells(&condition, filter, err))
        return NULL;
    text_add(&condition.sql, after);
    bool ok = (!condition.sql.failed && !condition.values.failed) || fail_memory(err);
    AUTO(db_finalize) sqlite3_stmt *query =
        ok ? db_prepare(registry->db, err, condition.sql.data, "") : NULL;
    const char *value = condition.values.data;
    for (int i = condition.n_values; query && ok && i > 0; i--, value += strlen(value) + 1)
        ok = sqlite3_bind_text(query, sqlite3_bind_parameter_count(query) + 1 - i, value, -1,
                               SQLITE_TRANSIENT) == SQLITE_OK ||
             db_fail(registry->db, err);
    return ok ? take(query) : NULL;
}
