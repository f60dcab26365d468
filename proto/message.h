/* The envelope of a Varlink message: what surrounds its parameters. Any thread.
 *
 * To write a message, begin it, write its parameters to the text with json/write.h, and end it. */
#pragma once

#include "base/text.h"

void message_begin_call(struct text *out, const char *interface, const char *method);
void message_begin_reply(struct text *out);
void message_begin_error(struct text *out, const char *interface, const char *name);

/* Begins the error of io.opkiln that has `err`'s code, and writes its first field, `message`. */
void message_begin_failure(struct text *out, const struct error *err);

enum message_flag {
    MESSAGE_WANTS_MORE = 1, /* a call that takes several replies */
    MESSAGE_CONTINUES = 2,  /* a reply that another follows */
    /* Adds `"fds": 1` beside the parameters. Varlink has no such key, but the clients and
     * daemons of 0.1.0 know no other way to tell of an fd. */
    MESSAGE_HAS_FD = 4,
};

/* Also adds the NUL that ends a message. `flags` is any of the above, or 0. */
void message_end(struct text *out, unsigned flags);

/* Refuses a call that would be costly to parse, or that cJSON would misread. */
bool message_check_call(const char *text, struct error *err);

/* Finds the parameters of a reply without parsing it, and returns their length. Returns 0 unless
 * the reply is laid out as this module writes one that is no error and has no fd. */
size_t message_find_parameters(const char *message, size_t *start, bool *continues);
