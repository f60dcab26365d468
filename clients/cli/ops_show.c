/* opkiln ops list, and opkiln ops show */
#include "output.h"
#include "query.h"

#include <string.h>

static cJSON *catalog_parameters(const struct arguments *args)
{
    cJSON *parameters = must(cJSON_CreateObject());
    if (args->options[OPT_CATALOG])
        must(cJSON_AddStringToObject(parameters, "catalog", args->options[OPT_CATALOG]));
    return parameters;
}

static void print_records(const cJSON *records)
{
    static const char *const headings[] = { "OPERATOR", "INPUTS", "ATTRIBUTES", "ROWS", "RESULT" };
    struct table table = { .n_columns = COUNT_OF(headings) };
    for (int i = 0; i < COUNT_OF(headings); i++)
        table_add(&table, "%s", headings[i]);
    const cJSON *record;
    cJSON_ArrayForEach (record, records) {
        table_add_json(&table, field(record, "op_name"));
        table_add_each(&table, field(record, "inputs"), "name");
        table_add_each(&table, field(record, "attr"), "name");
        table_add(&table, "%d", cJSON_GetArraySize(field(record, "dtype_format")));
        table_add_json(&table, field(record, "summary"));
    }
    table_print(&table, "");
}

enum exit_status command_ops_list(opkiln_client *client, const struct arguments *args)
{
    return present(args, query(client, "ListOps", catalog_parameters(args)), "records",
                   print_records);
}

static void print_fields(const cJSON *record)
{
    struct table table = { .n_columns = 2 };
    const cJSON *value;
    cJSON_ArrayForEach (value, record) {
        if (strcmp(value->string, "attr") == 0 || strcmp(value->string, "dtype_format") == 0)
            continue;
        table_add(&table, "%s", value->string);
        table_add_each(&table, value, cJSON_IsObject(value->child) ? "name" : NULL);
    }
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

static void print_rows(const cJSON *record)
{
    struct table table = { 0 };
    const cJSON *operand, *row, *cell;
    cJSON_ArrayForEach (operand, field(record, "inputs"))
        table_add_json(&table, field(operand, "name"));
    cJSON_ArrayForEach (operand, field(record, "outputs"))
        table_add(&table, "-> %s", text_of(field(operand, "name")));
    table.n_columns = table.n_cells;

    cJSON_ArrayForEach (row, field(record, "dtype_format")) {
        cJSON_ArrayForEach (cell, row) {
            const char *format = text_of(cJSON_GetArrayItem(cell, 1));
            bool is_plain = !*format || strcmp(format, "DefaultFormat") == 0;
            table_add(&table, "%s%s%s", text_of(cJSON_GetArrayItem(cell, 0)), is_plain ? "" : "/",
                      is_plain ? "" : format);
        }
    }
    putchar('\n');
    table_print(&table, "");
}

static void print_record(const cJSON *record)
{
    print_fields(record);
    if (cJSON_GetArraySize(field(record, "attr")))
        print_attrs(field(record, "attr"));
    print_rows(record);
}

enum exit_status command_ops_show(opkiln_client *client, const struct arguments *args)
{
    cJSON *parameters = catalog_parameters(args);
    must(cJSON_AddStringToObject(parameters, "op", args->words[0]));
    return present(args, query(client, "GetOp", parameters), "record", print_record);
}
