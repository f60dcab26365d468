#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

void text_fini(struct text *text)
{
    free(text->data);
    *text = (struct text){ 0 };
}

char *text_reserve(struct text *text, size_t n)
{
    if (text->failed)
        return NULL;
    if (n >= text->capacity - text->size) {
        size_t capacity = text->capacity + (n > text->capacity ? n : text->capacity) + 256;
        char *data = realloc(text->data, capacity);
        if (!data) {
            text->failed = true;
            return NULL;
        }
        text->data = data;
        text->capacity = capacity;
        data[text->size] = '\0';
    }
    return text->data + text->size;
}

void text_set_size(struct text *text, size_t size)
{
    text->size = size;
    text->failed = false;
    if (text->data)
        text->data[size] = '\0';
}

void text_add_bytes(struct text *text, const void *bytes, size_t n)
{
    char *end = text_reserve(text, n);
    if (end) {
        memcpy(end, bytes, n);
        text_set_size(text, text->size + n);
    }
}

void text_printf(struct text *text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t n = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);

    char *end = text_reserve(text, n);
    if (!end)
        return;
    va_start(args, format);
    vsnprintf(end, n + 1, format, args);
    va_end(args);
    text->size += n;
}

int utf8_length(const unsigned char *s)
{
    static const unsigned smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
    int length = s[0] >= 0xf8 ? 0 : s[0] >= 0xf0 ? 4 : s[0] >= 0xe0 ? 3 : s[0] >= 0xc0 ? 2 : 0;
    unsigned code = s[0] & (0x7f >> length);
    for (int i = 1; i < length; i++) {
        if ((s[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (s[i] & 0x3f);
    }
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= smallest[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

size_t string_show(char *shown, const char *string)
{
    size_t n = 0;
    for (const unsigned char *c = (const unsigned char *)string; *c; c++) {
        bool is_c1 = c > (const unsigned char *)string && c[-1] == 0xc2 && *c < 0xa0;
        n += (size_t)snprintf(shown + n, sizeof "\\xff",
                              *c < ' ' || *c == 0x7f || is_c1 ? "\\x%02x" : "%c", *c);
    }
    shown[n] = '\0';
    return n;
}
