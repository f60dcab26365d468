#include "output.h"

#include <stdlib.h>
#include <string.h>

void *must(void *allocation)
{
    if (!allocation) {
        fputs("opkiln: out of memory\n", stderr);
        exit(EXIT_REFUSED);
    }
    return allocation;
}

void print_escaped(FILE *stream, const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0) /* the C1 controls, in UTF-8 */
            fprintf(stream, "\\u%04x", *++c);
        else if (*c == 0x7f) /* cJSON leaves this raw too */
            fputs("\\u007f", stream);
        else if (*c < ' ')
            fprintf(stream, "\\x%02x", *c);
        else
            fputc(*c, stream);
    }
}

void complain_with(const char *format, va_list args)
{
    char message[8192];
    vsnprintf(message, sizeof message, format, args);
    fputs("opkiln: ", stderr);
    print_escaped(stderr, message);
    fputc('\n', stderr);
}

enum exit_status complain(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    complain_with(format, args);
    va_end(args);
    return EXIT_REFUSED;
}

enum exit_status check(opkiln_status status)
{
    return status == OPKILN_OK ? EXIT_DONE : complain("%s", opkiln_last_error());
}

void print_json(const cJSON *json)
{
    char *text = must(cJSON_PrintUnformatted(json));
    print_escaped(stdout,
                  text); /* cJSON leaves C1 controls raw, and their escapes are JSON's too */
    putchar('\n');
    free(text);
}

/* Takes over `text`. */
static void add_cell(struct table *table, char *text)
{
    if (table->n_cells == table->capacity) {
        table->capacity = 2 * table->capacity + 16;
        table->cells = must(reallocarray(table->cells, (size_t)table->capacity, sizeof(char *)));
    }
    size_t size;
    FILE *cell = must(open_memstream(&table->cells[table->n_cells++], &size));
    print_escaped(cell, text);
    fclose(cell);
    free(text);
}

void table_add(struct table *table, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    add_cell(table, must(length < 0 ? NULL : text));
}

static void write_value(FILE *stream, const cJSON *value, const char *key)
{
    const cJSON *item;
    if (cJSON_IsArray(value) && value->child) {
        cJSON_ArrayForEach (item, value) {
            fputs(item == value->child ? "" : ", ", stream);
            write_value(stream, key ? cJSON_GetObjectItemCaseSensitive(item, key) : item, NULL);
        }
    } else if (cJSON_IsString(value) && *value->valuestring) {
        fputs(value->valuestring, stream);
    } else if (cJSON_IsNumber(value)) {
        fprintf(stream, "%.16g", value->valuedouble);
    } else {
        fputs(cJSON_IsTrue(value) ? "yes" : cJSON_IsFalse(value) ? "no" : "-", stream);
    }
}

void table_add_each(struct table *table, const cJSON *objects, const char *key)
{
    char *text = NULL;
    size_t size;
    FILE *stream = must(open_memstream(&text, &size));
    write_value(stream, objects, key);
    fclose(stream);
    add_cell(table, must(text));
}

void table_add_json(struct table *table, const cJSON *value)
{
    table_add_each(table, value, NULL);
}

/* In characters: UTF-8's continuation bytes take no room. */
static int width_of(const char *text)
{
    int width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

void table_print(struct table *table, const char *indent)
{
    int *widths = must(calloc((size_t)table->n_columns, sizeof *widths));
    for (int i = 0; i < table->n_cells; i++)
        if (width_of(table->cells[i]) > widths[i % table->n_columns])
            widths[i % table->n_columns] = width_of(table->cells[i]);

    for (int i = 0; i < table->n_cells; i++) {
        int column = i % table->n_columns;
        printf("%s%s", column ? "" : indent, table->cells[i]);
        if (column + 1 == table->n_columns)
            putchar('\n');
        else
            printf("%*s", widths[column] - width_of(table->cells[i]) + 2, "");
        free(table->cells[i]);
    }
    free(widths);
    free(table->cells);
    *table = (struct table){ .n_columns = table->n_columns };
}
