#include "registry/read/spelling.h"

#include "base/cleanup.h"

#include <ctype.h>
#include <string.h>

struct name name_key(const char *name)
{
    struct name key;
    int n = 0;
    for (; *name && n < MAX_NAME_BYTES; name++)
        if (*name != '_')
            key.chars[n++] = (char)tolower((unsigned char)*name);
    key.chars[n] = '\0';
    return key;
}

struct name name_in_snake_case(const char *name)
{
    const unsigned char *letters = (const unsigned char *)name;
    struct name snake;
    int n = 0;
    for (int i = 0; letters[i] && i < MAX_NAME_BYTES; i++) {
        if (i > 0 && isupper(letters[i]) && letters[i - 1] != '_' &&
            (islower(letters[i - 1]) || islower(letters[i + 1])))
            snake.chars[n++] = '_';
        snake.chars[n++] = (char)tolower(letters[i]);
    }
    snake.chars[n] = '\0';
    return snake;
}

static const char *skip_separators(const char *key)
{
    while (*key == '_' || *key == '-' || *key == ' ')
        key++;
    return key;
}

bool same_key(const char *a, const char *b)
{
    for (;; a++, b++) {
        a = skip_separators(a);
        b = skip_separators(b);
        if (tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return false;
        if (!*a)
            return true;
    }
}

int name_distance(const char *a, const char *b)
{
    int n_a = (int)strnlen(a, MAX_NAME_BYTES), n_b = (int)strnlen(b, MAX_NAME_BYTES);
    int lines[3][MAX_NAME_BYTES + 1] = { 0 }; /* the last three of the matrix of distances */
    for (int i = 0; i <= n_a; i++) {
        int *line = lines[i % 3];
        const int *above = lines[(i + 2) % 3], *two_above = lines[(i + 1) % 3];
        for (int j = 0; j <= n_b; j++) {
            if (i == 0 || j == 0) {
                line[j] = i + j;
                continue;
            }
            int64_t best =
                min_i64(min_i64(above[j], line[j - 1]) + 1, above[j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = min_i64(best, two_above[j - 2] + 1);
            line[j] = (int)best;
        }
    }
    return lines[n_a % 3][n_b];
}

/* The bytes of the blank at `at`, or 0. Text pasted from a web page has no-break spaces. */
static size_t blank_bytes(const char *at)
{
    return at[0] == '\xc2' && at[1] == '\xa0' ? 2 : isspace((unsigned char)*at) != 0;
}

char *trim(char *text)
{
    char *first = text;
    while (blank_bytes(first))
        first += blank_bytes(first);
    char *end = first;
    for (char *at = first; *at;) {
        size_t n = blank_bytes(at);
        at += n ? n : 1;
        if (!n)
            end = at;
    }
    *end = '\0';
    return memmove(text, first, (size_t)(end - first) + 1);
}
