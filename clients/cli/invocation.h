/* A request as the command line states it: what `run`, `eval` and `explain` share. */
#pragma once

#include "operand.h"

struct job {
    struct loader loader;
    struct operand *operands; /* one for each input, whether a tensor or not */
    struct operand result;
    struct operand *out; /* the result, or in place the first input */
    opkiln_value *inputs;
    const char **names;
    opkiln_attr *attrs;
    int64_t count;
    opkiln_request request;
};

/* Whether the words are those of `eval`, and not of `run`. */
bool job_has_expression(const struct arguments *args);

/* Reads the inputs, and finds the output's dtype and shape. With `needs_data`, loads the files and
 * allocates the output. Call job_fini() whatever the outcome. */
enum exit_status job_init(struct job *job, opkiln_client *client, const struct arguments *args,
                          bool is_expression, bool needs_data);
void job_fini(struct job *job);

/* As check(), but that it also points at the column of an expression that a message names. */
enum exit_status job_check(const struct job *job, opkiln_status status);
