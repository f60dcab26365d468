/* The planner: from a request to a kernel key and a launch. Any thread.
 *
 * Admission, promotion, broadcasting and the merging of axes all end here. It reads no tensor's
 * contents, allocates nothing, and is the same code in a client and in the daemon. */
#pragma once

#include "ops/plan/request.h"
#include "runtime/launch.h"

/* It points into itself and its request, so neither may move. */
struct plan {
    struct kernel_key key; /* with a zero target */
    struct launch launch;  /* with no elements, it needs no kernel */
    int row; /* the record's row that admitted the request; -1 where there is no table */
    /* A dense or formatted view of what is written, without data. Of flat packed bits, the output
     * may be longer. Of a selection, the first extent is the most that it could be. */
    struct view result;
};

bool plan_make(struct plan *plan, const struct request *request, struct error *err);

/* Whether the result's first extent depends on the data. */
static inline bool plan_selects(const struct plan *plan)
{
    return plan->key.sink == SINK_COMPRESS;
}

/* The addresses of the request's own tensors. */
void plan_addresses(const struct request *request, struct addresses *addresses);

/* Refuses a record whose `compute` cannot be planned for one of its rows. */
bool plan_check_record(const struct record *record, struct error *err);
