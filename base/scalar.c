#include "base/scalar.h"

#include "base/fpu.h"

#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* glibc answers this with a static object: it cannot fail, and needs no freeing. */
static locale_t c_locale(void)
{
    return newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

static bool is_made_of(const char *text, const char *alphabet)
{
    return *text && text[strspn(text, alphabet)] == '\0';
}

static bool parse_integer(const char *text, const char *digits, int base, struct scalar *scalar,
                          struct error *err)
{
    errno = 0;
    wide_int value = strtoull(digits, NULL, base);
    if (*text == '-')
        value = -value;
    if (errno == ERANGE || value < INT64_MIN)
        return fail(err, ERR_ARGUMENT,
                    "the integer %.64s does not fit in 64 bits; write it as a float", text);
    *scalar = scalar_integer(value);
    return true;
}

bool scalar_negate(struct scalar *scalar, struct error *err)
{
    if (scalar->kind != KIND_FLOAT && -scalar->integer < INT64_MIN)
        return fail(err, ERR_ARGUMENT,
                    "the integer -%s does not fit in 64 bits; write it as a float",
                    scalar_text(*scalar).chars);
    *scalar =
        scalar->kind == KIND_FLOAT ? scalar_real(-scalar->real) : scalar_integer(-scalar->integer);
    return true;
}

bool scalar_parse(const char *text, struct scalar *scalar, struct error *err)
{
    const char *digits = text + (*text == '-' || *text == '+');
    if (is_made_of(digits, "0123456789"))
        return parse_integer(text, digits, 10, scalar, err);
    if (strncasecmp(digits, "0x", 2) == 0 && is_made_of(digits + 2, "0123456789abcdefABCDEF"))
        return parse_integer(text, digits, 16, scalar, err);
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0) {
        *scalar = scalar_bool(*text == 't' || *text == 'T');
        return true;
    }

    IN_DEFAULT_FPU_MODE;
    char *end;
    double value = strtod_l(text, &end, c_locale());
    if (end == text || *end || *text <= ' ')
        return fail(err, ERR_ARGUMENT,
                    "'%.64s' is not a scalar; write one like 7, -0.5, 1e-3, inf, nan or true",
                    text);
    *scalar = scalar_real(value);
    return true;
}

static void format_real(double value, struct scalar_text *text)
{
    IN_DEFAULT_FPU_MODE;
    uint64_t bits = float_encode(DTYPE_FLOAT64, value), payload = bits & ((UINT64_C(1) << 51) - 1);
    if (value != value && payload) {
        snprintf(text->chars, sizeof text->chars, "%snan(%#" PRIx64 ")", bits >> 63 ? "-" : "",
                 payload);
        return;
    }
    locale_t previous = uselocale(c_locale());
    snprintf(text->chars, sizeof text->chars, "%.15g", value);
    if (strtod(text->chars, NULL) != value)
        snprintf(text->chars, sizeof text->chars, "%.17g", value);
    uselocale(previous);
    if (is_made_of(text->chars, "-0123456789"))
        memcpy(strchr(text->chars, '\0'), ".0", sizeof ".0");
}

NOT_INLINED struct scalar_text scalar_text(struct scalar scalar)
{
    struct scalar_text text;
    if (scalar.kind == KIND_FLOAT)
        format_real(scalar.real, &text);
    else if (scalar.kind == KIND_BOOL)
        snprintf(text.chars, sizeof text.chars, "%s", scalar.integer ? "true" : "false");
    else if (scalar.integer < 0)
        snprintf(text.chars, sizeof text.chars, "%" PRId64, (int64_t)scalar.integer);
    else
        snprintf(text.chars, sizeof text.chars, "%" PRIu64, (uint64_t)scalar.integer);
    return text;
}
