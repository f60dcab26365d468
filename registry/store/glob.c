#include "registry/store/glob.h"

#include <fnmatch.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* Past the bracket that closes the one at `open`, or NULL. It looks no further than a pattern can
 * be long. */
static const char *skip_brackets(const char *open)
{
    const char *first = open + 1 + (open[1] == '!' || open[1] == '^'), *at = first;
    for (size_t n_left = strnlen(at, sizeof(struct name)); at < first + n_left; at++) {
        if (*at == ']' && at > first)
            return at + 1;
        if (*at == '[' && at[1] && strchr(":.=", at[1]) && at[2]) { /* such as [:digit:] */
            const char *end = memmem(at + 2, strnlen(at + 2, 16), (char[]){ at[1], ']' }, 2);
            at = end ? end + 1 : at;
        } else {
            at += *at == '\\';
        }
    }
    return NULL;
}

const char *glob_skip_item(const char *pattern)
{
    if (*pattern == '[')
        return skip_brackets(pattern) ?: pattern + 1;
    return pattern + 1 + (*pattern == '\\' && pattern[1]);
}

static locale_t utf8;

static void load_utf8(void)
{
    utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

static const char *skip_character(const char *text)
{
    do
        text++;
    while (is_continuation(*text));
    return text;
}

/* fnmatch() gets one character at a time, because glibc's tries a name that does not match once
 * more as bytes, so that `??` matches a letter with an accent. */
static bool brackets_match(const char *open, const char *end, const char *name, int flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct name brackets;
    char character[8];
    pthread_once(&once, load_utf8);
    snprintf(brackets.chars, sizeof brackets.chars, "%.*s", (int)(end - open), open);
    snprintf(character, sizeof character, "%.*s", (int)(skip_character(name) - name), name);
    locale_t previous = uselocale(utf8);
    bool is_so = fnmatch(brackets.chars, character, flags) == 0;
    uselocale(previous);
    return is_so;
}

/* Past what the item, which is no star, matches at the start of `name`; or NULL. */
static const char *match_item(const char *item, const char *end, const char *name, int flags)
{
    if (*item == '?' || (*item == '[' && end > item + 1))
        return *item == '?' || brackets_match(item, end, name, flags) ? skip_character(name) : NULL;
    return (flags & FNM_CASEFOLD ? strncasecmp : strncmp)(end - 1, name, 1) == 0 ? name + 1 : NULL;
}

/* After a mismatch, the last star takes one character more. */
static bool matches(const char *pattern, const char *name, int flags)
{
    const char *after_star = NULL, *starred_end = NULL;
    while (*name) {
        if (*pattern == '*') {
            after_star = ++pattern;
            starred_end = name;
            continue;
        }
        const char *end = *pattern ? glob_skip_item(pattern) : NULL;
        name = end ? match_item(pattern, end, name, flags) : NULL;
        if (!name && !after_star)
            return false;
        pattern = name ? end : after_star;
        if (!name)
            name = starred_end = skip_character(starred_end);
    }
    return !pattern[strspn(pattern, "*")];
}

bool glob_matches(const char *pattern, const char *name)
{
    return matches(pattern, name, 0);
}

/* The pattern for a name_key(). It has no underscores outside brackets, and no class of one case.
 */
static struct name pattern_for_key(const char *pattern)
{
    struct name key;
    char *to = key.chars;
    for (const char *end; *pattern; pattern = end) {
        end = glob_skip_item(pattern);
        size_t length = (size_t)(end - pattern);
        if (end[-1] != '_' && length < (size_t)(key.chars + sizeof key.chars - to))
            to = mempcpy(to, pattern, length);
    }
    *to = '\0';
    for (char *at = key.chars; (at = strstr(at, "[:upper:]"));)
        at = mempcpy(at, "[:lower:]", strlen("[:lower:]"));
    return key;
}

/* A pattern may also ask for an underscore, with `?` or in brackets. */
bool glob_matches_operator(const char *pattern, const char *op_name)
{
    return matches(pattern_for_key(pattern).chars, name_key(op_name).chars, FNM_CASEFOLD) ||
           (strchr(op_name, '_') && matches(pattern, op_name, FNM_CASEFOLD));
}
