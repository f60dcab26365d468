#include "proto/message.h"

#include "proto/interface.h"
#include "json/exact.h"
#include "json/write.h"

void message_begin_call(struct text *out, const char *interface, const char *method)
{
    json_begin(out, NULL, '{');
    json_put_dotted(out, "method", interface, method);
    json_begin(out, "parameters", '{');
}

void message_begin_reply(struct text *out)
{
    json_begin(out, NULL, '{');
    json_begin(out, "parameters", '{');
}

void message_begin_error(struct text *out, const char *interface, const char *name)
{
    json_begin(out, NULL, '{');
    json_put_dotted(out, "error", interface, name);
    json_begin(out, "parameters", '{');
}

void message_begin_failure(struct text *out, const struct error *err)
{
    message_begin_error(out, OPKILN_INTERFACE, status_name(err->code));
    json_put_string(out, "message", err->message);
}

void message_end(struct text *out, unsigned flags)
{
    json_end(out, '}');
    if (flags & MESSAGE_WANTS_MORE)
        json_put_bool(out, "more", true);
    if (flags & MESSAGE_CONTINUES)
        json_put_bool(out, "continues", true);
    if (flags & MESSAGE_HAS_FD)
        json_put_int(out, "fds", 1);
    json_end(out, '}');
    text_add_bytes(out, "", 1);
}

/* Just past the string whose contents start at `at` in the message; NULL if it has a wrong escape.
 */
static const char *skip_string(const char *message, const char *at, struct error *err)
{
    while (*(at += strcspn(at, "\"\\")) == '\\') {
        const char *wrong = json_skip_escape(&at);
        if (wrong) {
            error_set(err, ERR_PROTOCOL, "broken JSON at byte %td: a string holds %s",
                      at - 1 - message, wrong);
            return NULL;
        }
    }
    return at + (*at == '"');
}

bool message_check_call(const char *text, struct error *err)
{
    int n_values = 0, depth = 0;
    for (const char *at = text; *at;) {
        char c = *at++;
        if (c == '"') {
            at = skip_string(text, at, err);
            if (!at)
                return false;
        } else if (c == ']' || c == '}') {
            depth--;
        } else if (c == '[' || c == '{' || c == ',') {
            depth += c != ',';
            if (depth > MAX_CALL_DEPTH)
                return fail(err, ERR_LIMIT, "the message nests deeper than %d", MAX_CALL_DEPTH);
            if (++n_values > MAX_CALL_VALUES)
                return fail(err, ERR_LIMIT, "the message has more than %d values", MAX_CALL_VALUES);
        }
    }
    return true;
}

size_t message_find_parameters(const char *message, size_t *start, bool *continues)
{
    static const char opening[] = "{\"parameters\":", more[] = ",\"continues\":true}";
    size_t length = strlen(message), n_more = sizeof more - 1;
    *start = sizeof opening - 1;
    if (strncmp(message, opening, *start) != 0)
        return 0;
    *continues = length > *start + n_more && strcmp(message + length - n_more, more) == 0;
    size_t end = length - (*continues ? n_more : 1);
    return end > *start && message[end - 1] == '}' ? end - *start : 0;
}
