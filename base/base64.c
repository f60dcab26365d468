#include "base/base64.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode(struct text *out, const void *bytes, size_t size)
{
    size_t length = (size + 2) / 3 * 4;
    char *to = text_reserve(out, length);
    if (!to)
        return;
    const uint8_t *from = bytes;
    for (size_t i = 0; i < size; i += 3) {
        size_t n = size - i;
        uint32_t group = from[i] << 16 | (n > 1 ? from[i + 1] << 8 : 0) | (n > 2 ? from[i + 2] : 0);
        *to++ = alphabet[group >> 18];
        *to++ = alphabet[group >> 12 & 63];
        *to++ = (char)(n > 1 ? alphabet[group >> 6 & 63] : '=');
        *to++ = (char)(n > 2 ? alphabet[group & 63] : '=');
    }
    text_set_size(out, out->size + length);
}

bool base64_decode(struct text *out, const char *encoded, struct error *err)
{
    int8_t digits[256];
    memset(digits, -1, sizeof digits);
    for (int i = 0; i < 64; i++)
        digits[(uint8_t)alphabet[i]] = (int8_t)i;

    char *start = text_reserve(out, strlen(encoded) / 4 * 3 + 2);
    if (!start)
        return fail_memory(err);
    char *to = start;
    const char *at = encoded;
    uint32_t pending = 0;
    int n_bits = 0;
    for (; digits[(uint8_t)*at] >= 0 || *at == '\n' || *at == '\r'; at++) {
        if (*at == '\n' || *at == '\r')
            continue;
        pending = (pending & 0xff) << 6 | (uint32_t)digits[(uint8_t)*at];
        n_bits += 6;
        if (n_bits >= 8) {
            n_bits -= 8;
            *to++ = (char)(pending >> n_bits);
        }
    }
    if (n_bits == 6 || at[strspn(at, "=\r\n")] != '\0')
        return fail(err, ERR_ARGUMENT, "the data is not base64, at character %td",
                    at - encoded + 1);
    text_set_size(out, out->size + (size_t)(to - start));
    return true;
}
