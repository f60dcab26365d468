/* The row of a record that a call gets, by MindSpore 1.8's rules, and why each other one lost.
 * Any thread.
 *
 * Dtypes and formats are names here, since a record may have some that we do not know. */
#pragma once

#include "base/text.h"
#include "ops/record/pattern.h"
#include "json/tree.h"

enum { MAX_SELECT_INPUTS = 256 };

struct described {
    const char *dtype;  /* NULL for an output whose dtype is left open */
    const char *format; /* NULL for a plain one */
    bool has_shape;
    struct shape shape;
};

struct select_call {
    int n_inputs;
    const struct described *inputs;
    int n_out_dtypes;
    const char *const *out_dtypes;
    const cJSON *attrs; /* an object of strings, or NULL */
    const char *prefer; /* the blocked format that the graph favours, or NULL */
};

enum outcome {
    OUTCOME_EXACT,
    OUTCOME_CONVERSION, /* only by changing a dtype, which a run refuses */
    OUTCOME_VENDOR,     /* only the operator's own function could tell */
    OUTCOME_NONE,
    N_OUTCOMES
};

/* A tensor of the call, with the operand of the record that takes it. */
struct bound {
    const char *name;
    bool is_output;
    int position; /* of its cell in a row */
    const char *reshape_type;
    struct described given;
};

/* A row, in one of the formats on offer. */
struct candidate {
    int row;
    const cJSON *cells;
    const char *offer; /* the pattern's format, or NULL for the row's own */
};

struct selection {
    cJSON *record;
    const struct select_call *call;
    enum pattern pattern;
    int n_bound;
    struct bound *bound; /* the inputs, then the outputs */
    int n_candidates;
    struct candidate *candidates;

    enum outcome outcome;
    const struct candidate *chosen; /* or NULL */
    struct error verdict;           /* a sentence; only its message is set */
    struct text notes;              /* sentences, each followed by a NUL */
};

/* Whether any input has an extent or a rank that is not known yet. */
bool select_call_is_dynamic(const struct select_call *call);

/* Fails if the call does not fit the canonical record's operands or attributes, and not if it only
 * fits no row. Borrows the call. Call selection_fini() whatever the outcome. */
bool selection_init(struct selection *selection, const char *definition,
                    const struct select_call *call, struct error *err);
void selection_fini(struct selection *selection);

/* What a candidate asks of one tensor. */
const char *candidate_dtype(const struct candidate *candidate, const struct bound *bound);
const char *candidate_format(const struct selection *selection, const struct candidate *candidate,
                             const struct bound *bound);

/* Sets the message of `reason`, for any candidate but the chosen one. */
void candidate_explain(const struct selection *selection, const struct candidate *candidate,
                       struct error *reason);

/* The tensor's shapes under a candidate. Each is set, or gets the rank -1 if it cannot be told. */
void candidate_shapes(const struct selection *selection, const struct candidate *candidate,
                      const struct bound *bound, struct shape *padded, struct shape *device);
