/* Appends JSON to a text. All JSON that the daemon and the library write goes through here. One
 * thread per text.
 *
 * `key` is NULL for an array's item or a whole value. Commas are added where they belong. A failed
 * allocation sets the text's `failed`. Building a cJSON tree to print would be slower, and would
 * round 64-bit integers. */
#pragma once

#include "base/text.h"

#include <cjson/cJSON.h>

/* `bracket` is one of `{[` to begin, and of `}]` to end. */
void json_begin(struct text *text, const char *key, char bracket);
void json_end(struct text *text, char bracket);

/* Bytes that are not UTF-8 become U+FFFD. */
void json_put_string(struct text *text, const char *key, const char *value);
void json_put_int(struct text *text, const char *key, int64_t value);
void json_put_ints(struct text *text, const char *key, int n, const int64_t *values);
void json_put_bool(struct text *text, const char *key, bool value);
void json_put_base64(struct text *text, const char *key, const void *bytes, size_t size);

/* The string "first.second". */
void json_put_dotted(struct text *text, const char *key, const char *first, const char *second);

/* A tree that was parsed, and perhaps edited. It rounds numbers unless json_parse_exactly() made
 * it. An import knows a stored record again by this text, so its spelling must never change. */
void json_put_tree(struct text *text, const char *key, const cJSON *tree);

/* An array whose items were written to a text of their own. */
void json_put_items(struct text *text, const char *key, const struct text *items);

/* `json` is already JSON. With "", only the key is written, and the caller appends the value. */
void json_put_raw(struct text *text, const char *key, const char *json);
