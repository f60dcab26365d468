/* Reads JSON that another process wrote, with errors that name the field. Any thread. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"

#include <cjson/cJSON.h>

static inline void json_delete_pointer(cJSON **json)
{
    cJSON_Delete(*json);
}

#define AUTO_JSON AUTO(json_delete_pointer)

/* Refuses a call that would be costly to parse, or that cJSON would misread. */
bool json_check_call(const char *text, struct error *err);

/* The one object that `text` holds, or NULL. */
cJSON *json_parse_object(const char *text, struct error *err);

/* A field, matched with case. NULL when it is absent or null, or `object` is NULL. */
cJSON *json_field(const cJSON *object, const char *key);

/* The first key of `object` that is not among the space-separated `keys`, or NULL. */
const char *json_unknown_key(const cJSON *object, const char *keys);

/* An optional field that is absent leaves the value as it was. Strings and trees are borrowed. */
enum presence { OPTIONAL, REQUIRED };

bool json_get_string(const cJSON *object, const char *key, enum presence presence,
                     const char **value, struct error *err);
bool json_get_bool(const cJSON *object, const char *key, enum presence presence, bool *value,
                   struct error *err);
bool json_get_int(const cJSON *object, const char *key, enum presence presence, int64_t *value,
                  struct error *err);
bool json_get_array(const cJSON *object, const char *key, enum presence presence,
                    const cJSON **value, struct error *err);
bool json_get_object(const cJSON *object, const char *key, enum presence presence,
                     const cJSON **value, struct error *err);
bool json_get_ints(const cJSON *object, const char *key, enum presence presence, int capacity,
                   int64_t *values, int *n, struct error *err);
bool json_get_strings(const cJSON *object, const char *key, enum presence presence, int capacity,
                      const char **values, int *n, struct error *err);
