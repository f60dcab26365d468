/* Calls whose replies go to the caller as JSON. Private to libopkiln. */
#pragma once

#include "base/text.h"
#include "clients/c/client.h"

/* `members` are the parameters, without their braces. `fd` is borrowed, and may be -1. */
bool query_daemon(opkiln_client *client, const char *method, const struct text *members, int fd,
                  opkiln_reply_fn *on_reply, void *context, struct error *err);
