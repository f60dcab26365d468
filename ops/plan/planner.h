/* The planner: from a request to a plan. Any thread.
 *
 * It reads no tensor's contents, allocates nothing, and is the same code in a client and in the
 * daemon. */
#pragma once

#include "ops/plan/plan.h"
#include "ops/plan/request.h"

/* The caller puts the program's name before a message, with request_fail(). */
bool plan_try(struct plan *plan, const struct request *request, struct error *err);

static inline bool plan_make(struct plan *plan, const struct request *request, struct error *err)
{
    return plan_try(plan, request, err) || request_fail(request, NULL, err);
}
