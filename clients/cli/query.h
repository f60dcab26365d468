/* The daemon's replies as JSON trees. */
#pragma once

#include "cli.h"

#include <string.h>

/* Each number becomes a cJSON_Raw, which is printed as the daemon wrote it and not rounded. */
cJSON *parse_reply(const char *json);

/* An opkiln_reply_fn whose context is a `cJSON **`, NULL at first. It joins the pages of a listing.
 */
void collect_reply(void *context, const char *json);

/* Hands on what collect_reply() gathered for a call with this status; or NULL, after complaining.
 */
cJSON *collected(opkiln_status status, cJSON **reply);

/* The method's whole reply, or NULL after complaining. Consumes `parameters`, which may be NULL. */
cJSON *query(opkiln_client *client, const char *method, cJSON *parameters);

/* Whether a filter's value, which may be NULL, is a list or a pattern. */
static inline bool names_several(const char *value)
{
    return value && strpbrk(value, ",*?[\\");
}

/* Complains of each of the filter's values that matches nothing, and says what would. */
void print_hints(opkiln_client *client, const opkiln_filter *filter);

static inline cJSON *field(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

/* 0 if the field is not a number. */
static inline double number_of(const cJSON *object, const char *key)
{
    const cJSON *value = field(object, key);
    return value ? value->valuedouble : 0;
}

/* "" if it is not a string. */
static inline const char *text_of(const cJSON *value)
{
    return value && cJSON_IsString(value) ? value->valuestring : "";
}

/* Prints the reply, or its field `key`, as JSON under --json and with `print` otherwise. Consumes
 * the reply, which may be NULL from a failed query. */
enum exit_status present(const struct arguments *args, cJSON *reply, const char *key,
                         void (*print)(const cJSON *value));
