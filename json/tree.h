/* A record as a cJSON tree, and what can be wrong with one. Any thread. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"

#include <cjson/cJSON.h>

static inline void tree_free(cJSON **tree)
{
    cJSON_Delete(*tree);
}

static inline cJSON *tree_get(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

/* "" unless it is a string. */
static inline const char *tree_text(const cJSON *value)
{
    return cJSON_IsString(value) ? value->valuestring : "";
}

static inline const char *tree_string(const cJSON *object, const char *key)
{
    return tree_text(tree_get(object, key));
}

static inline bool tree_flag(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(tree_get(object, key));
}

/* Adds `item` under `key`, or to an array for NULL, and returns it. Takes it over, and takes NULL
 * from a failed allocation. NULL on failure. */
static inline cJSON *tree_add(cJSON *parent, const char *key, cJSON *item, struct error *err)
{
    if (key ? cJSON_AddItemToObject(parent, key, item) : cJSON_AddItemToArray(parent, item))
        return item;
    cJSON_Delete(item);
    (void)fail_memory(err);
    return NULL;
}

/* Why a record is bad. With ERR_MEMORY, it is not the record's fault. */
struct flaw {
    char field[160]; /* such as "inputs[1].name"; "" for the record as a whole */
    struct error err;
};

void flaw_set_field(struct flaw *flaw, const char *format, ...) PRINTF_LIKE(2);

#define fail_field(flaw, name, ...)                                                                \
    (flaw_set_field(flaw, "%s", name), fail(&(flaw)->err, ERR_ARGUMENT, __VA_ARGS__))
