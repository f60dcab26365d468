/* The expression language (docs/expressions.md), parsed into steps. Any thread.
 *
 * A parsed expression is a plain value: it neither allocates nor points into its text. */
#pragma once

#include "ops/expr/primitive.h"
#include "ops/expr/token.h"
#include "ops/record/record.h"

enum {
    MAX_EXPRESSION_BYTES = 4096,
    MAX_OPERATIONS = 48,
    MAX_DEPTH = 24,
    MAX_LIST_ITEMS = 256, /* in all the lists together */
    MAX_STEPS = 4 * MAX_OPERATIONS,
    NO_STEP = MAX_STEPS,
};

struct step {
    enum { STEP_NAME, STEP_LITERAL, STEP_LIST, STEP_CALL } kind;
    int column; /* from 1 */
    union {
        int name; /* its place among the names given to the parser */
        struct scalar literal;
        struct {
            enum dtype dtype; /* of 8 bytes */
            int first_item;
            int n_items;
        } list;
        struct {
            const struct op *op;
            uint8_t args[MAX_OP_ARGS]; /* earlier steps; NO_STEP for an attribute left out */
        } call;
    };
};

struct expression {
    int n_steps; /* the last is the result */
    struct step steps[MAX_STEPS];
    uint64_t items[MAX_LIST_ITEMS];
};

/* A message about a place in the text starts with "column N: ". */
bool expression_parse(struct expression *expression, const char *text, const char *const *names,
                      int n_names, struct error *err);

struct found_names {
    int n_names;
    const char *names[MAX_INPUTS];
    char texts[MAX_INPUTS][sizeof(struct token){ 0 }.text];
};

/* Checks the syntax, and lists the names in the order in which they first appear. */
bool expression_find_names(const char *text, struct found_names *found, struct error *err);
