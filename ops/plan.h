/* The planner: from a request to a kernel key and a launch. Any thread.
 *
 * Admission, promotion, broadcasting and the merging of axes all end here. It reads no tensor's
 * contents, allocates nothing, and is the same code in a client and in the daemon. */
#pragma once

#include "ops/launch.h"

struct plan {
    struct kernel_key key; /* with a zero target */
    struct launch launch;  /* with no elements, it needs no kernel */
    int row;               /* the record's row that admitted the request */
    /* A dense view of what is written, without data. Of packed bits, the output may be longer. */
    struct view result;
};

bool plan_make(struct plan *plan, const struct request *request, struct error *err);

/* The addresses of the request's own tensors. */
void plan_addresses(const struct request *request, struct addresses *addresses);
