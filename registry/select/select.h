/* The dtype row of a record that a call gets, by MindSpore 1.8's rules, and why each other one
 * lost. Any thread. */
#pragma once

#include "registry/select/selection.h"

/* Fails if the call does not fit the canonical record's operands or attributes, and not if it only
 * fits no row. Borrows the call. Call selection_fini() whatever the outcome. */
bool selection_init(struct selection *selection, const char *definition,
                    const struct select_call *call, struct error *err);
void selection_fini(struct selection *selection);

/* What a candidate asks of one tensor. */
const char *candidate_dtype(const struct selection *selection, const struct candidate *candidate,
                            const struct bound *bound);
const char *candidate_format(const struct selection *selection, const struct candidate *candidate,
                             const struct bound *bound);

/* Sets the message of `reason`, for any candidate but the chosen one. */
void candidate_explain(const struct selection *selection, const struct candidate *candidate,
                       struct error *reason);

/* The tensor's shapes under a candidate. Each is set, or gets the rank -1 if it cannot be told. */
void candidate_shapes(const struct selection *selection, const struct candidate *candidate,
                      const struct bound *bound, struct shape *padded, struct shape *device);
