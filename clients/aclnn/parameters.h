/* What an aclnn operator takes, and which opkiln operator it runs. operators.c has the table. */
#pragma once

#include "operand.h"

enum { MAX_PARAMETERS = 5, MAX_INPUTS = 3, MAX_TENSORS = 4 };

/* What an argument is to the request. Inputs come first, in the request's order. */
enum role {
    ROLE_TENSOR = 1,
    ROLE_MASK,
    ROLE_SCALAR,
    ROLE_ELEMENT, /* a tensor of one element, which is converted as a scalar is */
    ROLE_IN_OUT,
    ROLE_OUT,
    ROLE_COMPRESSED, /* an output whose length the run sets */
    ROLE_FLAG,       /* an attribute of the same name */
    ROLE_HINT,       /* ignored */
};

struct parameter {
    enum role role;
    const char *name;
};

union argument {
    const aclTensor *tensor;
    const aclScalar *scalar;
    bool flag;
};

struct operator_entry {
    const char *name;
    const char *first_phase;
    const char *record; /* the opkiln operator that it runs */
    /* Refuses what opkiln would accept but aclnn does not. May be NULL. */
    aclnnStatus (*check)(const char *function, const struct operand *tensors);
    struct parameter parameters[MAX_PARAMETERS + 1]; /* ended by zeros */
};
