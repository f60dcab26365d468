#include "json/exact.h"

#include "base/scalar.h"

#include <math.h>

/* The UTF-16 unit of the \uXXXX at `at`, or -1. */
static long unit_at(const char *at)
{
    char digits[5] = "";
    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    memcpy(digits, at + 2, strnlen(at + 2, 4));
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

const char *json_skip_escape(const char **at)
{
    enum { FIRST_HALF = 0xd800, SECOND_HALF = 0xdc00, HALF_MASK = 0xfc00 };
    const char *escape = (*at)++;
    if (escape[1] != 'u') {
        if (!escape[1] || !strchr("\"\\/bfnrt", escape[1]))
            return "a bad escape (write a backslash as \\\\)";
        *at = escape + 2;
        return NULL;
    }
    long unit = unit_at(escape);
    if (unit < 0)
        return "a \\u that four hex digits do not follow (write a backslash as \\\\)";
    if (unit == 0)
        return "\\u0000";
    bool is_pair = (unit & HALF_MASK) == FIRST_HALF;
    if (is_pair ? (unit_at(escape + 6) & HALF_MASK) != SECOND_HALF
                : (unit & HALF_MASK) == SECOND_HALF)
        return "half of a surrogate pair";
    *at = escape + (is_pair ? 12 : 6);
    return NULL;
}

/* The next number of a text that cJSON has taken. */
static const char *find_number(const char *at)
{
    while (*(at += strcspn(at, "\"-0123456789")) == '"') {
        for (at++; *(at += strcspn(at, "\"\\")) == '\\';)
            at += 2;
        at++;
    }
    return at;
}

/* An integer keeps its digits, and so does a number that no double holds. Any other is spelt as
 * cJSON spells it when that is exact, since stored records have that spelling. */
static bool keep_number(cJSON *number, const char *digits, size_t length)
{
    double value = number->valuedouble;
    bool is_integer = strspn(digits, "-0123456789") == length;
    if (fabs(value) < 1e15 && value == trunc(value) &&
        (is_integer || value != 0 || !signbit(value)))
        return true;
    struct scalar_text real = scalar_text(scalar_real(value));
    char *end = strchr(real.chars, '\0');
    if (value != 0 && strcmp(end - 2, ".0") == 0) /* an attribute of type int may take it */
        end[-2] = '\0';
    number->type = cJSON_Raw;
    number->valuestring = is_integer || isinf(value) ? strndup(digits, length) : strdup(real.chars);
    return number->valuestring != NULL;
}

/* The tree has its numbers in the order of the text, of which `*rest` is yet to be matched. */
static bool keep_numbers(cJSON *value, const char **rest)
{
    for (; value; value = value->next) {
        if (!keep_numbers(value->child, rest))
            return false;
        if (!cJSON_IsNumber(value))
            continue;
        const char *digits = find_number(*rest);
        *rest = digits + strspn(digits, "+-.0123456789eE");
        if (!keep_number(value, digits, (size_t)(*rest - digits)))
            return false;
    }
    return true;
}

cJSON *json_parse_exactly(const char *text)
{
    AUTO_JSON cJSON *tree = cJSON_Parse(text);
    return keep_numbers(tree, &text) ? take(tree) : NULL;
}
