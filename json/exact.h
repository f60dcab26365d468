/* Makes up for what cJSON loses of a value. It rounds numbers, ends a string at \u0000, and takes
 * a \u that four hex digits do not follow for that. Any thread. */
#pragma once

#include "json/tree.h"

enum { MAX_NUMBER_CHARS = 63 }; /* some releases of cJSON read no more */

/* What is wrong with the escape whose backslash is at `*at`, in words that can follow "a string
 * holds"; or NULL. Moves `*at` past the escape, or past the backslash of a wrong one. */
const char *json_skip_escape(const char **at);

/* As cJSON_Parse(), but json_put_tree() gives back the value of every number. Only a whole number
 * of up to 15 digits stays a cJSON_Number. Any other becomes a cJSON_Raw. */
cJSON *json_parse_exactly(const char *text);
