/* Appends JSON to a text. One thread per text.
 *
 * cJSON would build a tree to print, and round 64-bit integers. `key` is NULL for an array's item
 * or a whole message; commas look after themselves. */
#pragma once

#include "base/text.h"

/* `bracket` is one of `{[` to begin, and of `}]` to end. */
void json_begin(struct text *text, const char *key, char bracket);
void json_end(struct text *text, char bracket);

/* Bytes that are not UTF-8 become U+FFFD. */
void json_put_string(struct text *text, const char *key, const char *value);
void json_put_int(struct text *text, const char *key, int64_t value);
void json_put_ints(struct text *text, const char *key, int n, const int64_t *values);
void json_put_bool(struct text *text, const char *key, bool value);
void json_put_base64(struct text *text, const char *key, const void *bytes, size_t size);

/* `json` is already JSON. */
void json_put_raw(struct text *text, const char *key, const char *json);
