#include "query.h"

#include "output.h"

#include <stdlib.h>

/* The tree has its numbers in the order of the text, of which `rest` is yet to be matched. Returns
 * what is left of it then. */
static const char *keep_digits(cJSON *value, const char *rest)
{
    for (; value; value = value->next) {
        rest = keep_digits(value->child, rest);
        if (!cJSON_IsNumber(value))
            continue;
        for (bool is_quoted = false; is_quoted || !strchr("-0123456789", *rest); rest++) {
            is_quoted ^= *rest == '"';
            rest += *rest == '\\';
        }
        size_t length = strspn(rest, "+-.0123456789eE");
        value->type = cJSON_Raw;
        value->valuestring = must(strndup(rest, length));
        rest += length;
    }
    return rest;
}

cJSON *parse_reply(const char *json)
{
    cJSON *reply = must(cJSON_Parse(json));
    keep_digits(reply, json);
    return reply;
}

void collect_reply(void *context, const char *json)
{
    cJSON **whole = context;
    cJSON *page = parse_reply(json);
    if (!*whole) {
        *whole = page;
        return;
    }
    for (cJSON *item; (item = cJSON_DetachItemFromArray(page->child, 0));)
        cJSON_AddItemToArray((*whole)->child, item);
    cJSON_Delete(page);
}

cJSON *collected(opkiln_status status, cJSON **reply)
{
    if (check(status) == EXIT_DONE)
        return *reply;
    cJSON_Delete(*reply);
    return NULL;
}

cJSON *query(opkiln_client *client, const char *method, cJSON *parameters)
{
    char *text = parameters ? json_text(parameters) : NULL;
    cJSON *reply = NULL;
    reply = collected(opkiln_call(client, method, text, collect_reply, &reply), &reply);
    free(text);
    cJSON_Delete(parameters);
    return reply;
}

/* A failure here only costs the hints. */
void print_hints(opkiln_client *client, const opkiln_filter *filter)
{
    opkiln_filter whole = *filter;
    cJSON *reply = NULL;
    const cJSON *hint;
    whole.flags &= ~(unsigned)OPKILN_BRIEF;
    (void)opkiln_filter_check(client, &whole, collect_reply, &reply);
    cJSON_ArrayForEach (hint, field(reply, "hints"))
        complain("%s", text_of(hint));
    cJSON_Delete(reply);
}

enum exit_status present(const struct arguments *args, cJSON *reply, const char *key,
                         void (*print)(const cJSON *value))
{
    if (!reply)
        return EXIT_REFUSED;
    (args->options[OPT_JSON] ? print_json : print)(key ? field(reply, key) : reply);
    cJSON_Delete(reply);
    return EXIT_DONE;
}
