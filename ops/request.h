/* A request, once the C API or the protocol has been read: operands checked one by one, but not yet
 * against each other. It borrows its record and its attributes' text. */
#pragma once

#include "base/view.h"
#include "ops/promote.h"
#include "ops/record.h"

struct input {
    enum { INPUT_TENSOR, INPUT_SCALAR } kind;
    union {
        struct view view;
        struct scalar scalar;
    };
};

struct request {
    const struct record *record;
    enum rules rules;
    bool static_shape; /* bake the extents even where the record does not ask for it */
    struct input inputs[MAX_INPUTS];
    struct attr_value attrs[MAX_ATTRS];
    /* Without an output, the plan is for a new row-major one, of dtype `out.dtype` if that is set.
     */
    bool has_out;
    struct view out;
};

/* Starts a request with the record's default attributes and no output. */
bool request_init(struct request *request, const struct record *record, size_t n_inputs,
                  enum rules rules, struct error *err);

/* Puts the operator's name in front of a message, and an operand's if it is not NULL. False. */
bool request_fail(const struct request *request, const char *operand, struct error *err);
