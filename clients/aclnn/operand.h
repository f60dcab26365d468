/* A tensor as an executor keeps it: checked, counted in bytes, and free of its descriptor. */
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
    /* From the caller's `data`: the first element, and the bytes from `low` up to `high`. */
    char *data;
    int64_t offset;
    int64_t low;
    int64_t high;
    bool is_in_allocation; /* of aclrtMalloc(), when it was given its data */
};

/* With `whole_room`, the first extent is the one that the tensor was created with. Its data may be
 * NULL until it runs. */
aclnnStatus operand_init(const char *function, struct operand *operand, const char *name,
                         const aclTensor *tensor, bool whole_room);

/* Refuses data whose allocation the view leaves, and then changes nothing. */
aclnnStatus operand_set_data(const char *function, struct operand *operand, char *data);

/* Before each run: refuses data that is NULL, or whose allocation has been freed. */
aclnnStatus operand_check_data(const char *function, const struct operand *operand);
