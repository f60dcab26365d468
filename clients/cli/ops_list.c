/* The commands that list many records: ops list, export, diff and catalogs. */
#include "output.h"
#include "query.h"
#include "table.h"

#include <stdlib.h>
#include <string.h>

static enum exit_status read_filter(const struct arguments *args, opkiln_filter *filter)
{
    const char *const *options = args->options;
    if ((options[OPT_DYNAMIC] && options[OPT_NO_DYNAMIC]) ||
        (options[OPT_RUNNABLE] && options[OPT_NO_RUNNABLE]))
        return wrong_usage(args->command, "an option and its --no- form exclude each other");
    *filter = (opkiln_filter){
        .struct_size = sizeof *filter,
        .flags = (options[OPT_DYNAMIC] ? OPKILN_ONLY_DYNAMIC : 0) |
                 (options[OPT_NO_DYNAMIC] ? OPKILN_ONLY_STATIC : 0) |
                 (options[OPT_RUNNABLE] ? OPKILN_ONLY_RUNNABLE : 0) |
                 (options[OPT_NO_RUNNABLE] ? OPKILN_ONLY_UNRUNNABLE : 0),
        .catalog = arguments_catalog(args),
        .name = options[OPT_NAME],
        .dtype = options[OPT_DTYPE],
        .format = options[OPT_FORMAT],
        .pattern = options[OPT_PATTERN],
        .backend = options[OPT_BACKEND],
    };
    return EXIT_DONE;
}

/* Adds a line for each object, of the values of `keys`, which ends with NULL. */
static void add_lines(struct table *table, const cJSON *objects, const char *const *keys)
{
    const cJSON *object;
    cJSON_ArrayForEach (object, objects)
        for (const char *const *key = keys; *key; key++)
            table_add_json(table, field(object, *key));
}

/* One value that matches nothing would go unseen among others that do, so a list is checked too. */
static void explain_filter(opkiln_client *client, const opkiln_filter *filter, bool found_any)
{
    const char *values[] = { filter->name, filter->dtype, filter->format, filter->pattern,
                             filter->backend };
    bool has_values = false, has_list = false;
    for (int i = 0; i < COUNT_OF(values); i++) {
        has_values |= values[i] != NULL;
        has_list |= values[i] && strchr(values[i], ',');
    }
    if (found_any ? has_list : has_values)
        print_hints(client, filter);
}

struct listing {
    struct table table;
    bool has_catalogs;
};

/* A body's statements are on lines of their own, or parted by semicolons. */
static void add_summary(struct table *table, cJSON *summary)
{
    char *rest = cJSON_GetStringValue(summary);
    if (!rest || !strchr(rest, '\n')) {
        table_add_json(table, summary);
        return;
    }
    table_add(table, "%s", strsep(&rest, "\n"));
    while (rest && *rest) {
        table_extend(table, "; ");
        table_extend(table, strsep(&rest, "\n"));
    }
}

static void add_page(void *context, const char *json)
{
    static const char *const keys[] = { "op_name",       "catalog", "imply_type", "op_pattern",
                                        "dynamic_shape", "rows",    "runnable",   "inputs" };
    struct listing *listing = context;
    cJSON *page = parse_reply(json);
    const cJSON *record;
    cJSON_ArrayForEach (record, field(page, "records")) {
        for (int i = 0; i < COUNT_OF(keys); i++)
            if (i != 1 || listing->has_catalogs)
                table_add_json(&listing->table, field(record, keys[i]));
        add_summary(&listing->table, field(record, "summary"));
    }
    cJSON_Delete(page);
}

/* A word that is no operator's whole name is looked for inside the names. */
static enum exit_status list_as_table(opkiln_client *client, opkiln_filter *filter)
{
    struct listing listing = { { .is_sorted = true, .is_listing = true, .n_optional = 2 },
                               names_several(filter->catalog) };
    struct table *table = &listing.table;
    table_add_headings(table, listing.has_catalogs ? "OPERATOR|CATALOGUE" : "OPERATOR");
    table_add_headings(table, "BACK END|PATTERN|DYNAMIC|ROWS|RUNS|INPUTS|RESULT");
    filter->flags |= OPKILN_BRIEF;
    enum exit_status status = check(opkiln_ops_list(client, filter, add_page, &listing));
    if (status == EXIT_DONE && table->n_cells == table->n_columns && filter->name &&
        !names_several(filter->name)) {
        char pattern[512];
        opkiln_filter wider = *filter;
        snprintf(pattern, sizeof pattern, "*%.500s*", filter->name);
        wider.name = pattern;
        status = check(opkiln_ops_list(client, &wider, add_page, &listing));
        if (table->n_cells > table->n_columns) {
            complain("these match '%s', since none is named '%s'", pattern, filter->name);
            filter->name = NULL;
        }
    }
    bool found_any = table->n_cells > table->n_columns;
    if (status == EXIT_DONE && found_any)
        table_print(table, "");
    else if (status == EXIT_DONE)
        complain("no record matches");
    if (status == EXIT_DONE)
        explain_filter(client, filter, found_any);
    table_clear(table);
    return status;
}

/* A reply of ListOps is {"records":[...]}, so its items are passed on as the daemon wrote them. To
 * parse and print them again would take most of the time of a long listing. */
static void print_page_items(void *context, const char *json)
{
    bool *has_begun = context;
    const char *first = strchr(json, '[') + 1;
    char *items = must(strndup(first, (size_t)(strrchr(json, ']') - first)));
    if (*items) {
        putchar(*has_begun ? ',' : '[');
        print_escaped(stdout, items);
        *has_begun = true;
    }
    free(items);
}

enum exit_status command_ops_list(opkiln_client *client, const struct arguments *args)
{
    opkiln_filter filter = OPKILN_FILTER;
    if (read_filter(args, &filter) != EXIT_DONE)
        return EXIT_USAGE;
    if (!args->options[OPT_JSON])
        return list_as_table(client, &filter);
    bool has_begun = false;
    if (check(opkiln_ops_list(client, &filter, print_page_items, &has_begun)) != EXIT_DONE)
        return EXIT_REFUSED;
    puts(has_begun ? "]" : "[]");
    explain_filter(client, &filter, has_begun);
    return EXIT_DONE;
}

static void print_lines(void *context, const char *json)
{
    bool *has_begun = context;
    cJSON *page = parse_reply(json);
    for (char *rest = cJSON_GetStringValue(field(page, "text")); rest && *rest;) {
        print_escaped(stdout, strsep(&rest, "\n"));
        putchar('\n');
        *has_begun = true;
    }
    cJSON_Delete(page);
}

enum exit_status command_ops_export(opkiln_client *client, const struct arguments *args)
{
    opkiln_filter filter = OPKILN_FILTER;
    if (read_filter(args, &filter) != EXIT_DONE)
        return EXIT_USAGE;
    bool has_begun = false;
    if (check(opkiln_ops_export(client, &filter, print_lines, &has_begun)) != EXIT_DONE)
        return EXIT_REFUSED;
    explain_filter(client, &filter, has_begun);
    return EXIT_DONE;
}

/* A cell of each fact of these kinds, as "-old +new". */
static void add_facts(struct table *table, const cJSON *change, const char *const *kinds,
                      int n_kinds)
{
    static const char *const sides[][2] = { { "removed", " -" }, { "added", " +" } };
    const cJSON *fact;
    bool is_first = true;
    table_add(table, "%s", "");
    for (int i = 0; i < n_kinds * COUNT_OF(sides); i++) {
        const char *const *side = sides[i % COUNT_OF(sides)];
        cJSON_ArrayForEach (fact, field(field(change, side[0]), kinds[i / COUNT_OF(sides)])) {
            table_extend(table, side[1] + is_first);
            table_extend(table, text_of(fact));
            is_first = false;
        }
    }
    table_extend(table, is_first ? "-" : "");
}

static void print_changes(const cJSON *changes)
{
    if (cJSON_GetArraySize(changes) == 0) {
        puts("They do not differ.");
        return;
    }
    struct table table = { .is_sorted = true };
    /* Three columns of facts would each be a word wide in an ordinary terminal. */
    enum { WIDE_TERMINAL = 200 };
    static const char *const kinds[] = { "dtypes", "formats", "traits" };
    int n_together = terminal_width() < WIDE_TERMINAL ? COUNT_OF(kinds) : 1;
    table_add_headings(&table, "OPERATOR|BACK END|CHANGE|ROWS");
    table_add_headings(&table, n_together > 1 ? "WHAT DIFFERS" : "DTYPES|FORMATS|FIELDS");
    const cJSON *change;
    cJSON_ArrayForEach (change, changes) {
        int n_removed = cJSON_GetArraySize(field(field(change, "removed"), "rows"));
        int n_added = cJSON_GetArraySize(field(field(change, "added"), "rows"));
        table_add_json(&table, field(change, "op_name"));
        table_add_json(&table, field(change, "imply_type"));
        table_add_json(&table, field(change, "change"));
        if (n_removed + n_added)
            table_add(&table, "-%d +%d", n_removed, n_added);
        else
            table_add(&table, "-");
        for (int i = 0; i < COUNT_OF(kinds); i += n_together)
            add_facts(&table, change, kinds + i, n_together);
    }
    table_print(&table, "");
}

enum exit_status command_ops_diff(opkiln_client *client, const struct arguments *args)
{
    opkiln_filter filter = OPKILN_FILTER;
    if (read_filter(args, &filter) != EXIT_DONE)
        return EXIT_USAGE;
    filter.catalog = NULL;
    cJSON *reply = NULL;
    opkiln_status status =
        opkiln_ops_diff(client, args->words[0], args->words[1], &filter, collect_reply, &reply);
    bool found_any = cJSON_GetArraySize(field(reply, "changes")) > 0;
    if (present(args, collected(status, &reply), "changes", print_changes) != EXIT_DONE)
        return EXIT_REFUSED;
    char both[256];
    snprintf(both, sizeof both, "%s,%s", args->words[0], args->words[1]);
    filter.catalog = both;
    explain_filter(client, &filter, found_any);
    return EXIT_DONE;
}

static void print_catalogs(const cJSON *catalogs)
{
    static const char *const keys[] = { "name", "operators", "records", "runnable", NULL };
    struct table table = { .is_sorted = true };
    table_add_headings(&table, "CATALOGUE|OPERATORS|RECORDS|RUNNABLE");
    add_lines(&table, catalogs, keys);
    table_print(&table, "");
}

enum exit_status command_ops_catalogs(opkiln_client *client, const struct arguments *args)
{
    cJSON *reply = NULL;
    opkiln_status status = opkiln_catalogs_list(client, collect_reply, &reply);
    return present(args, collected(status, &reply), "catalogs", print_catalogs);
}
