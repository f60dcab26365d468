/* Tensors and scalars as their callers described them. Operators check them (operand.h). */
#pragma once

#include "status.h"

#include <stdatomic.h>

struct aclTensor {
    atomic_int n_refs; /* one for the caller, and one for each executor that sets its length */
    opkiln_dtype dtype;
    const char *blocked_format; /* the format's name, or NULL if the format means ND */
    void *data;
    int64_t offset; /* in elements, as the strides are */
    int64_t room;   /* the first extent as created: MaskedSelect cuts down that of its output */
    const int64_t *strides; /* NULL for contiguous */
    uint64_t rank;
    int64_t shape[];
};

struct aclScalar {
    opkiln_dtype dtype;
    opkiln_value value;
};
