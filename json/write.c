#include "json/write.h"

#include "base/base64.h"

/* The bytes before the first that is not ASCII or needs an escape. */
static size_t plain_length(const char *string)
{
    const unsigned char *s = (const unsigned char *)string;
    size_t n = 0;
    while (s[n] >= ' ' && s[n] < 0x80 && s[n] != '"' && s[n] != '\\')
        n++;
    return n;
}

/* Most of a small message is punctuation, and text_add_bytes() would call memcpy() for each. */
static void add_char(struct text *text, char c)
{
    char *end = text_reserve(text, 1);
    if (end) {
        *end = c;
        text_set_size(text, text->size + 1);
    }
}

static void add_escaped(struct text *text, const char *string)
{
    for (const unsigned char *s = (const unsigned char *)string; *s;) {
        size_t n = plain_length((const char *)s);
        if (n == 0)
            n = (size_t)utf8_length(s);

        if (n > 0)
            text_add_bytes(text, s, n);
        else if (*s == '"' || *s == '\\' || *s == '\n' || *s == '\t')
            text_add_bytes(text, (char[]){ '\\', *s == '\n' ? 'n' : *s == '\t' ? 't' : *s }, 2);
        else
            text_printf(text, "\\u%04x", *s < ' ' ? *s : 0xfffd);
        s += n ? n : 1;
    }
}

static void add_quoted(struct text *text, const char *string)
{
    size_t n = plain_length(string);
    char *end = string[n] ? NULL : text_reserve(text, n + 2);
    if (end) { /* nearly every key and value, in one piece */
        end[0] = end[n + 1] = '"';
        memcpy(end + 1, string, n);
        text_set_size(text, text->size + n + 2);
        return;
    }
    add_char(text, '"');
    add_escaped(text, string);
    add_char(text, '"');
}

static void begin_value(struct text *text, const char *key)
{
    int last = text->size ? text->data[text->size - 1] : '\0';
    if (last != '\0' && last != '{' && last != '[')
        add_char(text, ',');
    if (key) {
        add_quoted(text, key);
        add_char(text, ':');
    }
}

void json_begin(struct text *text, const char *key, char bracket)
{
    begin_value(text, key);
    add_char(text, bracket);
}

void json_end(struct text *text, char bracket)
{
    add_char(text, bracket);
}

void json_put_raw(struct text *text, const char *key, const char *json)
{
    begin_value(text, key);
    text_add(text, json);
}

void json_put_string(struct text *text, const char *key, const char *value)
{
    begin_value(text, key);
    add_quoted(text, value);
}

/* Not printf, which would take most of the time of writing a small call. */
void json_put_int(struct text *text, const char *key, int64_t value)
{
    char digits[24];
    char *first = digits + sizeof digits - 1;
    *first = '\0';
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do
        *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--first = '-';
    json_put_raw(text, key, first);
}

void json_put_ints(struct text *text, const char *key, int n, const int64_t *values)
{
    json_begin(text, key, '[');
    for (int i = 0; i < n; i++)
        json_put_int(text, NULL, values[i]);
    json_end(text, ']');
}

void json_put_bool(struct text *text, const char *key, bool value)
{
    json_put_raw(text, key, value ? "true" : "false");
}

void json_put_base64(struct text *text, const char *key, const void *bytes, size_t size)
{
    json_put_raw(text, key, "\"");
    base64_encode(text, bytes, size);
    add_char(text, '"');
}

void json_put_dotted(struct text *text, const char *key, const char *first, const char *second)
{
    json_put_raw(text, key, "\"");
    add_escaped(text, first);
    add_char(text, '.');
    add_escaped(text, second);
    add_char(text, '"');
}

void json_put_tree(struct text *text, const char *key, const cJSON *tree)
{
    AUTO_FREE char *printed = cJSON_PrintUnformatted(tree);
    text->failed |= !printed;
    json_put_raw(text, key, printed ? printed : "");
}

void json_put_items(struct text *text, const char *key, const struct text *items)
{
    text->failed |= items->failed;
    json_begin(text, key, '[');
    text_add_bytes(text, text_string(items), items->size);
    json_end(text, ']');
}
