/* Reads and plans the request of a `Run` or an `Explain`. The daemon always does this itself: it
 * trusts no client's plan. Loop thread. */
#pragma once

#include "daemon/rpc/call.h"
#include "runtime/launch.h"

struct served_request {
    struct request request;
    struct plan plan;
    struct launch launch; /* with the connection's target */
    bool has_inline_out;
    struct text inline_inputs[MAX_INPUTS + MAX_ATTRS];
    struct program expression;
};

enum contents { WITH_CONTENTS, DESCRIPTIONS_ONLY };

/* It borrows from the call. Call served_request_fini() whatever the outcome. */
bool served_request_init(struct served_request *served, const struct call *call,
                         enum contents contents, struct error *err);
void served_request_fini(struct served_request *served);

/* An input tensor on its own. The empty `storage` takes its data if that is inline. */
bool served_read_tensor(const struct connection *connection, const cJSON *json, struct view *view,
                        struct text *storage, struct error *err);
