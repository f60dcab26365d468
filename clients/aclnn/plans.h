/* Prepared plans, kept between executors. Any thread.
 *
 * A program makes the same calls again and again, each with a new executor, and planning is more
 * than half of a small one. */
#pragma once

#include "operand.h"

/* An operator and its flag; then for each of 4 operands a kind, a dtype and rank, and each axis. */
enum { MAX_KEY_WORDS = 2 + 4 * (2 + 2 * MAX_RANK) };

struct kept_plan {
    opkiln_plan *plan;
    int slot; /* -1 for one that is not to be kept */
    int n_words;
    uint64_t key[MAX_KEY_WORDS];
};

/* A plan for a request of the session's, whose tensors have strides. It is the caller's alone until
 * it is given back. A failure is for fail_as_opkiln(). */
opkiln_status plans_take(opkiln_client *client, const opkiln_request *request,
                         struct kept_plan **kept);
void plans_give_back(struct kept_plan *kept);

/* Before the client is closed. */
void plans_clear(void);
