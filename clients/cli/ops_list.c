/* The commands that list many records: ops list, export, diff and catalogs. */
#include "output.h"
#include "query.h"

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
        .catalog = options[OPT_CATALOG],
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

static void add_page(void *table, const char *json)
{
    static const char *const keys[] = { "op_name",       "imply_type", "op_pattern",
                                        "dynamic_shape", "rows",       "runnable",
                                        "inputs",        "summary",    NULL };
    cJSON *page = must(cJSON_Parse(json));
    add_lines(table, field(page, "records"), keys);
    cJSON_Delete(page);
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
    if (args->options[OPT_JSON]) {
        bool has_begun = false;
        if (check(opkiln_ops_list(client, &filter, print_page_items, &has_begun)) != EXIT_DONE)
            return EXIT_REFUSED;
        puts(has_begun ? "]" : "[]");
        return EXIT_DONE;
    }

    struct table table = { 0 };
    table_add_headings(&table, "OPERATOR|BACK END|PATTERN|DYNAMIC|ROWS|RUNS|INPUTS|RESULT");
    filter.flags |= OPKILN_BRIEF;
    enum exit_status status = check(opkiln_ops_list(client, &filter, add_page, &table));
    if (status == EXIT_DONE && table.n_cells > table.n_columns)
        table_print(&table, "");
    else if (status == EXIT_DONE)
        complain("no record matches");
    table_clear(&table);
    return status;
}

static void print_lines(void *unused, const char *json)
{
    (void)unused;
    cJSON *page = must(cJSON_Parse(json));
    for (char *rest = cJSON_GetStringValue(field(page, "text")); rest && *rest;) {
        print_escaped(stdout, strsep(&rest, "\n"));
        putchar('\n');
    }
    cJSON_Delete(page);
}

enum exit_status command_ops_export(opkiln_client *client, const struct arguments *args)
{
    opkiln_filter filter = OPKILN_FILTER;
    if (read_filter(args, &filter) != EXIT_DONE)
        return EXIT_USAGE;
    return check(opkiln_ops_export(client, &filter, print_lines, NULL));
}

/* Each fact of that kind, as "-old +new". */
static void add_facts(struct table *table, const cJSON *change, const char *kind)
{
    static const char *const sides[][2] = { { "removed", " -" }, { "added", " +" } };
    const cJSON *fact;
    bool is_first = true;
    table_add(table, "%s", "");
    for (int i = 0; i < COUNT_OF(sides); i++) {
        cJSON_ArrayForEach (fact, field(field(change, sides[i][0]), kind)) {
            table_extend(table, sides[i][1] + is_first);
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
    struct table table = { 0 };
    table_add_headings(&table, "OPERATOR|BACK END|CHANGE|ROWS|DTYPES|FORMATS|FIELDS");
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
        add_facts(&table, change, "dtypes");
        add_facts(&table, change, "formats");
        add_facts(&table, change, "traits");
    }
    table_print(&table, "");
}

enum exit_status command_ops_diff(opkiln_client *client, const struct arguments *args)
{
    opkiln_filter filter = OPKILN_FILTER;
    if (read_filter(args, &filter) != EXIT_DONE)
        return EXIT_USAGE;
    cJSON *reply = NULL;
    opkiln_status status =
        opkiln_ops_diff(client, args->words[0], args->words[1], &filter, collect_reply, &reply);
    return present(args, collected(status, &reply), "changes", print_changes);
}

static void print_catalogs(const cJSON *catalogs)
{
    static const char *const keys[] = { "name", "operators", "records", "runnable", NULL };
    struct table table = { 0 };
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
