/* The cells share one buffer: an allocation for each would be most of a long listing's time. */
#include "table.h"

#include "output.h"

#include <stdlib.h>
#include <string.h>

static void add_bytes(void *to, const char *bytes, size_t n)
{
    struct table *table = to;
    if (table->size + n >= table->capacity) {
        table->capacity = 2 * (table->size + n) + 1024;
        table->text = must(realloc(table->text, table->capacity));
    }
    memcpy(table->text + table->size, bytes, n);
    table->size += n;
    table->text[table->size] = '\0';
}

static void begin_cell(struct table *table)
{
    add_bytes(table, "", 1);
    table->n_cells++;
}

void table_extend(struct table *table, const char *text)
{
    write_escaped(text, add_bytes, table);
}

void table_add(struct table *table, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    begin_cell(table);
    table_extend(table, must(length < 0 ? NULL : text));
    free(text);
}

void table_add_headings(struct table *table, const char *headings)
{
    table->has_headings = true;
    for (const char *at = headings; *at; table->n_columns++) {
        int length = (int)strcspn(at, "|");
        table_add(table, "%.*s", length, at);
        at += length + (at[length] == '|');
    }
}

static void extend_with_value(struct table *table, const cJSON *value, const char *key)
{
    const char *string = cJSON_GetStringValue(value);
    const cJSON *item;
    if (string && *string) {
        table_extend(table, string);
    } else if (value && cJSON_IsRaw(value)) {
        table_extend(table, value->valuestring);
    } else if (!value || !value->child) {
        table_extend(table, cJSON_IsTrue(value) ? "yes" : cJSON_IsFalse(value) ? "no" : "-");
    } else if (cJSON_IsObject(value)) {
        char *json = json_text(value);
        table_extend(table, json);
        free(json);
    } else {
        cJSON_ArrayForEach (item, value) {
            table_extend(table, item == value->child ? "" : ", ");
            extend_with_value(table, key ? cJSON_GetObjectItemCaseSensitive(item, key) : item,
                              NULL);
        }
    }
}

void table_add_each(struct table *table, const cJSON *objects, const char *key)
{
    begin_cell(table);
    extend_with_value(table, objects, key);
}

void table_add_json(struct table *table, const cJSON *value)
{
    table_add_each(table, value, NULL);
}

void table_clear(struct table *table)
{
    free(table->text);
    table->text = NULL;
    table->n_cells = 0;
    table->size = table->capacity = 0;
}
