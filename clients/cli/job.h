/* A request as the command line states it: what `run` and `explain` share. */
#pragma once

#include "npy.h"

struct operand {
    const char *path; /* NULL for a scalar */
    bool has_more;    /* bytes after the array, in its file */
    struct npy array;
    int64_t strides[NPY_MAX_RANK];
    opkiln_tensor tensor;
};

struct job {
    opkiln_client *client;
    bool needs_data;
    struct operand *operands; /* one for each input, whether a tensor or not */
    struct operand result;
    struct operand *out; /* the result, or in place the first input */
    opkiln_value *inputs;
    opkiln_attr *attrs;
    opkiln_request request;
};

/* Reads the inputs, and finds the output's dtype and shape. With `needs_data`, loads the files and
 * allocates the output. Call job_fini() whatever the outcome. */
enum exit_status job_init(struct job *job, opkiln_client *client, const struct arguments *args,
                          bool needs_data);
void job_fini(struct job *job);
