/* A tensor as an executor keeps it: checked, in bytes, and independent of its descriptor. */
#pragma once

#include "descriptor.h"

enum { MAX_RANK = 8 };

/* It points into itself, so it may not move. */
struct operand {
    const char *name;
    opkiln_tensor tensor; /* whose data is the first element */
    int64_t shape[MAX_RANK];
    int64_t strides[MAX_RANK];
    int64_t n_elems;
    /* The caller's pointer, and offsets from it in bytes. The first element is at `offset`, and the
     * view reaches from `low` up to `high`. */
    char *data;
    int64_t offset;
    int64_t low;
    int64_t high;
    bool is_in_allocation; /* whether `data` was from aclrtMalloc() when it was set */
};

/* With `whole_room`, the first extent is the one that the tensor was created with. The tensor's
 * data may be NULL until the executor runs. */
aclnnStatus operand_init(const char *function, struct operand *operand, const char *name,
                         const aclTensor *tensor, bool whole_room);

/* If the view would reach outside the allocation of `data`, this fails and changes nothing. */
aclnnStatus operand_set_data(const char *function, struct operand *operand, char *data);

/* Before each run: refuses data that is NULL, or whose allocation has been freed. */
aclnnStatus operand_check_data(const char *function, const struct operand *operand);
