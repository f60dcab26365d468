/* Base64 with the standard alphabet (RFC 4648). Any thread. */
#pragma once

#include "base/text.h"

/* Both append to `out`. Decoding takes text with or without padding, and skips line breaks. */
void base64_encode(struct text *out, const void *bytes, size_t size);
bool base64_decode(struct text *out, const char *encoded, struct error *err);
