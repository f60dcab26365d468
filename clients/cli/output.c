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

/* The bytes before the first that may need an escape. */
static size_t plain_length(const char *text)
{
    const unsigned char *c = (const unsigned char *)text;
    while (*c >= ' ' && *c != 0x7f && *c != 0xc2)
        c++;
    return (size_t)((const char *)c - text);
}

void print_escaped(FILE *stream, const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        size_t n_plain = plain_length((const char *)c);
        fwrite(c, 1, n_plain, stream);
        c += n_plain;
        if (!*c)
            break;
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
    if (!text[plain_length(text)]) { /* a stream for each cell would be most of a listing's time */
        table->cells[table->n_cells++] = text;
        return;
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

/* `number` is room for the text of one. */
static const char *plain_text(const cJSON *value, char number[static 32])
{
    if (cJSON_IsString(value) && *value->valuestring)
        return value->valuestring;
    if (!cJSON_IsNumber(value))
        return cJSON_IsTrue(value) ? "yes" : cJSON_IsFalse(value) ? "no" : "-";
    snprintf(number, 32, "%.16g", value->valuedouble);
    return number;
}

struct cell {
    char *text;
    size_t length;
};

static void append(struct cell *cell, const char *text)
{
    size_t length = strlen(text);
    cell->text = must(realloc(cell->text, cell->length + length + 1));
    memcpy(cell->text + cell->length, text, length + 1);
    cell->length += length;
}

static void append_value(struct cell *cell, const cJSON *value, const char *key)
{
    char number[32];
    const cJSON *item;
    if (!value || !value->child) {
        append(cell, plain_text(value, number));
    } else if (cJSON_IsObject(value)) {
        char *json = must(cJSON_PrintUnformatted(value));
        append(cell, json);
        free(json);
    } else {
        cJSON_ArrayForEach (item, value) {
            append(cell, item == value->child ? "" : ", ");
            append_value(cell, key ? cJSON_GetObjectItemCaseSensitive(item, key) : item, NULL);
        }
    }
}

void table_add_each(struct table *table, const cJSON *objects, const char *key)
{
    struct cell cell = { 0 };
    append_value(&cell, objects, key);
    add_cell(table, must(cell.text));
}

void table_add_headings(struct table *table, const char *headings)
{
    for (const char *at = headings; *at; table->n_columns++) {
        int length = (int)strcspn(at, "|");
        table_add(table, "%.*s", length, at);
        at += length + (at[length] == '|');
    }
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
        fputs(column ? "" : indent, stdout);
        fputs(table->cells[i], stdout);
        if (column + 1 == table->n_columns)
            putchar('\n');
        else
            printf("%*s", widths[column] - width_of(table->cells[i]) + 2, "");
    }
    free(widths);
    table_clear(table);
}

void table_clear(struct table *table)
{
    for (int i = 0; i < table->n_cells; i++)
        free(table->cells[i]);
    free(table->cells);
    *table = (struct table){ .n_columns = table->n_columns };
}
