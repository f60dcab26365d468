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

void write_escaped(const char *text, void (*write)(void *to, const char *bytes, size_t n), void *to)
{
    for (;;) {
        size_t n_plain = plain_length(text);
        write(to, text, n_plain);
        const unsigned char *c = (const unsigned char *)text + n_plain;
        if (!*c)
            return;
        char escape[8] = { (char)*c };
        if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0) /* the C1 controls, in UTF-8 */
            snprintf(escape, sizeof escape, "\\u%04x", *++c);
        else if (*c == 0x7f) /* cJSON leaves this raw too */
            snprintf(escape, sizeof escape, "\\u%04x", *c);
        else if (*c < ' ')
            snprintf(escape, sizeof escape, "\\x%02x", *c);
        write(to, escape, strlen(escape));
        text = (const char *)c + 1;
    }
}

static void write_to_file(void *file, const char *bytes, size_t n)
{
    fwrite(bytes, 1, n, file);
}

void print_escaped(FILE *file, const char *text)
{
    write_escaped(text, write_to_file, file);
}

static const char *complaints_place;

void complain_at(const char *place)
{
    complaints_place = place;
}

void complain_with(const char *format, va_list args)
{
    char message[8192];
    vsnprintf(message, sizeof message, format, args);
    fputs("opkiln: ", stderr);
    if (complaints_place) {
        print_escaped(stderr, complaints_place);
        fputs(": ", stderr);
    }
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

char *json_text(const cJSON *json)
{
    return must(cJSON_PrintUnformatted(json));
}

/* cJSON leaves DEL and the C1 controls raw. Their escapes for the terminal are valid JSON too. */
void print_json(const cJSON *json)
{
    char *text = json_text(json);
    print_escaped(stdout, text);
    putchar('\n');
    free(text);
}

struct unit {
    const char *name;
    double size;
};

/* In the largest unit in which the amount is at least 1. */
static struct amount_text amount_text(double amount, const struct unit *units, int n_units)
{
    int i = 0;
    while (i + 1 < n_units && amount >= units[i + 1].size)
        i++;
    struct amount_text text;
    amount /= units[i].size;
    snprintf(text.chars, sizeof text.chars, "%.*f %s", i > 0 && amount < 9.95, amount,
             units[i].name);
    return text;
}

struct amount_text size_text(double bytes)
{
    static const struct unit units[] = {
        { "B", 1 }, { "KiB", 0x1p10 }, { "MiB", 0x1p20 }, { "GiB", 0x1p30 }, { "TiB", 0x1p40 }
    };
    return amount_text(bytes, units, COUNT_OF(units));
}

struct amount_text duration_text(double us)
{
    static const struct unit units[] = { { "us", 1 },     { "ms", 1e3 },   { "s", 1e6 },
                                         { "min", 60e6 }, { "h", 3600e6 }, { "days", 86400e6 } };
    return amount_text(us, units, COUNT_OF(units));
}
