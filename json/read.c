#include "json/read.h"

#include <errno.h>
#include <string.h>

cJSON *json_parse_object(const char *text, struct error *err)
{
    const char *end = text;
    errno = 0;
    AUTO_JSON cJSON *json = cJSON_ParseWithOpts(text, &end, true);
    if (!json && errno == ENOMEM)
        (void)fail_memory(err);
    else if (!json)
        error_set(err, ERR_PROTOCOL, "broken JSON at byte %td of %zu", end - text, strlen(text));
    else if (!cJSON_IsObject(json))
        error_set(err, ERR_PROTOCOL, "the JSON is not an object");
    else
        return take(json);
    return NULL;
}

static bool is_listed(const char *key, const char *keys)
{
    while (*keys) {
        const char *rest = key;
        while (*keys && *keys != ' ' && *keys == *rest)
            keys++, rest++;
        if (!*rest && (!*keys || *keys == ' '))
            return true;
        while (*keys && *keys != ' ')
            keys++;
        keys += *keys == ' ';
    }
    return false;
}

const char *json_unknown_key(const cJSON *object, const char *keys)
{
    const cJSON *field;
    cJSON_ArrayForEach (field, object)
        if (!is_listed(field->string, keys))
            return field->string;
    return NULL;
}

static bool get_typed(const cJSON *object, const char *key, enum presence presence, int types,
                      const char *expected, const cJSON **value, struct error *err)
{
    const cJSON *field = tree_get(object, key);
    if (!field)
        return presence == OPTIONAL || fail(err, ERR_ARGUMENT, "field '%s' is missing", key);
    if (!(field->type & types))
        return fail(err, ERR_ARGUMENT, "field '%s' must be %s", key, expected);
    *value = field;
    return true;
}

bool json_get_string(const cJSON *object, const char *key, enum presence presence,
                     const char **value, struct error *err)
{
    const cJSON *field = NULL;
    if (!get_typed(object, key, presence, cJSON_String, "a string", &field, err))
        return false;
    if (field)
        *value = field->valuestring;
    return true;
}

bool json_get_bool(const cJSON *object, const char *key, enum presence presence, bool *value,
                   struct error *err)
{
    const cJSON *field = NULL;
    if (!get_typed(object, key, presence, cJSON_True | cJSON_False, "true or false", &field, err))
        return false;
    if (field)
        *value = cJSON_IsTrue(field);
    return true;
}

bool json_get_array(const cJSON *object, const char *key, enum presence presence,
                    const cJSON **value, struct error *err)
{
    return get_typed(object, key, presence, cJSON_Array, "an array", value, err);
}

bool json_get_object(const cJSON *object, const char *key, enum presence presence,
                     const cJSON **value, struct error *err)
{
    return get_typed(object, key, presence, cJSON_Object, "an object", value, err);
}

/* cJSON holds numbers as doubles, so from 2^53 on we cannot tell what was written. */
static bool to_int(const cJSON *number, const char *key, int64_t *value, struct error *err)
{
    if (!cJSON_IsNumber(number))
        return fail(err, ERR_ARGUMENT, "field '%s' must hold integers", key);
    double real = number->valuedouble;
    if (!(real > -0x1p53 && real < 0x1p53))
        return fail(err, ERR_LIMIT, "field '%s' overflows: %.17g is not within 2^53", key, real);
    if ((double)(int64_t)real != real)
        return fail(err, ERR_ARGUMENT, "field '%s' has %g, which is not an integer", key, real);
    *value = (int64_t)real;
    return true;
}

bool json_get_int(const cJSON *object, const char *key, enum presence presence, int64_t *value,
                  struct error *err)
{
    const cJSON *field = NULL;
    return get_typed(object, key, presence, cJSON_Number, "an integer", &field, err) &&
           (!field || to_int(field, key, value, err));
}

static bool get_list(const cJSON *object, const char *key, enum presence presence, int capacity,
                     const cJSON **array, struct error *err)
{
    return json_get_array(object, key, presence, array, err) &&
           (cJSON_GetArraySize(*array) <= capacity ||
            fail(err, ERR_LIMIT, "field '%s' has %d items, and the limit is %d", key,
                 cJSON_GetArraySize(*array), capacity));
}

bool json_get_ints(const cJSON *object, const char *key, enum presence presence, int capacity,
                   int64_t *values, int *n, struct error *err)
{
    const cJSON *array = NULL, *item;
    if (!get_list(object, key, presence, capacity, &array, err))
        return false;
    if (array)
        *n = 0;
    cJSON_ArrayForEach (item, array)
        if (!to_int(item, key, &values[(*n)++], err))
            return false;
    return true;
}

bool json_get_strings(const cJSON *object, const char *key, enum presence presence, int capacity,
                      const char **values, int *n, struct error *err)
{
    const cJSON *array = NULL, *item;
    if (!get_list(object, key, presence, capacity, &array, err))
        return false;
    if (array)
        *n = 0;
    cJSON_ArrayForEach (item, array) {
        if (!cJSON_IsString(item))
            return fail(err, ERR_ARGUMENT, "field '%s' must hold strings", key);
        values[(*n)++] = item->valuestring;
    }
    return true;
}
