/* A growing byte string, always followed by a NUL. One thread at a time.
 *
 * Zero-initialise it. A failed allocation is remembered, so that a writer appends freely and checks
 * `failed` once at the end. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"

#include <string.h>

struct text {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

void text_fini(struct text *text);
#define AUTO_TEXT AUTO(text_fini)

/* Room for `n` more bytes at the end, or NULL. Fill it, then call text_set_size(). */
char *text_reserve(struct text *text, size_t n);

/* Also forgets a failure, so that a half-written tail can be taken back. */
void text_set_size(struct text *text, size_t size);

void text_add_bytes(struct text *text, const void *bytes, size_t n);
void text_printf(struct text *text, const char *format, ...) PRINTF_LIKE(2);

static inline void text_add(struct text *text, const char *string)
{
    text_add_bytes(text, string, strlen(string));
}

/* The contents; "" while there are none. */
static inline const char *text_string(const struct text *text)
{
    return text->data ? text->data : "";
}

/* For strings that may be NULL, which equals only itself. */
static inline bool optional_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* What optional_copy() needs for a string that may be NULL. */
static inline size_t optional_size(const char *string)
{
    return string ? strlen(string) + 1 : 0;
}

/* Copies the string to `*room`, and moves that past the copy. NULL stays NULL. */
static inline const char *optional_copy(char **room, const char *string)
{
    const char *copy = string ? *room : NULL;
    if (string)
        *room = stpcpy(*room, string) + 1;
    return copy;
}

/* Copies a string for a terminal or a log, with its control characters escaped. `shown` has room
 * for four times its size. Returns the new length. */
size_t string_show(char *shown, const char *string);

/* The length of the multi-byte UTF-8 character at `s`, or 0 if it is not one. */
int utf8_length(const unsigned char *s);
