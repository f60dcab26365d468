/* opkiln ops show */
#include "output.h"
#include "query.h"

#include <string.h>

static void print_fields(const cJSON *record, const cJSON *runnable)
{
    struct table table = { .n_columns = 2 };
    const cJSON *value;
    cJSON_ArrayForEach (value, record) {
        if (strcmp(value->string, "attr") == 0 || strcmp(value->string, "dtype_format") == 0)
            continue;
        table_add(&table, "%s", value->string);
        table_add_each(&table, value,
                       cJSON_IsArray(value) && field(value->child, "name") ? "name" : NULL);
    }
    table_add(&table, "runnable");
    table_add_json(&table, runnable);
    table_print(&table, "");
}

static void print_attrs(const cJSON *attrs)
{
    static const char *const columns[][2] = {
        { "ATTRIBUTE", "name" },        { "TYPE", "type" },
        { "NEED", "param_type" },       { "VALUES", "value" },
        { "DEFAULT", "default_value" },
    };
    struct table table = { .n_columns = COUNT_OF(columns) };
    for (int i = 0; i < COUNT_OF(columns); i++)
        table_add(&table, "%s", columns[i][0]);
    const cJSON *attr;
    cJSON_ArrayForEach (attr, attrs)
        for (int i = 0; i < COUNT_OF(columns); i++)
            table_add_json(&table, field(attr, columns[i][1]));
    putchar('\n');
    table_print(&table, "");
}

static void add_operand(struct table *table, const char *arrow, const cJSON *operand)
{
    const char *need = text_of(field(operand, "param_type"));
    const char *axes = text_of(field(operand, "reshape_type"));
    table_add(table, "%s%s%s%s%s", arrow, text_of(field(operand, "name")),
              strcmp(need, "optional") == 0  ? "?"
              : strcmp(need, "dynamic") == 0 ? "..."
                                             : "",
              *axes ? " as " : "", axes);
}

static void print_dtype_rows(const cJSON *record)
{
    struct table table = { 0 };
    const cJSON *operand, *dtype_row, *cell;
    table_add(&table, "ROW");
    cJSON_ArrayForEach (operand, field(record, "inputs"))
        add_operand(&table, "", operand);
    cJSON_ArrayForEach (operand, field(record, "outputs"))
        add_operand(&table, "-> ", operand);
    table.n_columns = table.n_cells;

    int i = 0;
    cJSON_ArrayForEach (dtype_row, field(record, "dtype_format")) {
        table_add(&table, "%d", i++);
        cJSON_ArrayForEach (cell, dtype_row) {
            const char *format = text_of(cJSON_GetArrayItem(cell, 1));
            bool is_plain = !*format || strcmp(format, "DefaultFormat") == 0;
            table_add(&table, "%s%s%s", text_of(cJSON_GetArrayItem(cell, 0)), is_plain ? "" : "/",
                      is_plain ? "" : format);
        }
    }
    putchar('\n');
    table_print(&table, "");
}

static void print_records(const cJSON *reply, bool is_dynamic)
{
    const cJSON *records = field(reply, "records"), *record;
    const cJSON *runnable = cJSON_GetArrayItem(field(reply, "runnable"), 0);
    int n_records = cJSON_GetArraySize(records), number = 1;
    cJSON_ArrayForEach (record, records) {
        if (n_records > 1) {
            printf("%sRecord %d of %d", number > 1 ? "\n" : "", number, n_records);
            if (cJSON_Compare(record, field(reply, "record"), true))
                printf(", which a %s call gets", is_dynamic ? "dynamic" : "static");
            puts("\n");
        }
        print_fields(record, runnable);
        if (cJSON_GetArraySize(field(record, "attr")))
            print_attrs(field(record, "attr"));
        print_dtype_rows(record);
        runnable = runnable ? runnable->next : NULL;
        number++;
    }
}

enum exit_status command_ops_show(opkiln_client *client, const struct arguments *args)
{
    const char *const *options = args->options;
    bool wants_all = options[OPT_ALL] || !options[OPT_JSON];
    opkiln_lookup lookup = OPKILN_LOOKUP(args->words[0]);
    lookup.flags =
        (options[OPT_DYNAMIC] ? OPKILN_DYNAMIC_CALL : 0) | (wants_all ? OPKILN_ALL_RECORDS : 0);
    lookup.catalog = options[OPT_CATALOG];
    lookup.backend = options[OPT_BACKEND];
    cJSON *reply = NULL;
    if (!collected(opkiln_ops_show(client, &lookup, collect_reply, &reply), &reply))
        return EXIT_REFUSED;
    if (options[OPT_JSON])
        print_json(field(reply, wants_all ? "records" : "record"));
    else
        print_records(reply, options[OPT_DYNAMIC]);
    cJSON_Delete(reply);
    return EXIT_DONE;
}
