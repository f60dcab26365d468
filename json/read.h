/* Reads JSON that another process wrote, with errors that name the field. Any thread. */
#pragma once

#include "json/tree.h"

/* The one object that `text` holds, or NULL. */
cJSON *json_parse_object(const char *text, struct error *err);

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
