/* From the public structs to a checked request. Any thread. Private to libopkiln. */
#pragma once

#include "clients/c/client.h"
#include "ops/plan/request.h"

enum needs {
    NEEDS_DATA,
    NEEDS_DESCRIPTIONS, /* the tensors need no data */
    NEEDS_PLAN,       /* likewise; and unless it is static, it gets the record for dynamic calls */
    NEEDS_INPUTS_ONLY /* likewise; and its output is ignored */
};

/* A request, and where its record is from. It borrows the caller's strings. */
struct checked {
    const struct cached_record *entry; /* NULL for an expression */
    struct request request;
    struct program expression;
};

/* What a request asks the registry for, unless it has an expression. */
static inline struct record_name record_name_of(const opkiln_request *given, enum needs needs)
{
    return (struct record_name){ given->op, given->catalog,
                                 needs == NEEDS_PLAN && !(given->flags & OPKILN_STATIC_SHAPE) };
}

/* Checks the struct itself, but not its operands or attributes. */
bool check_request(const opkiln_request *request, struct error *err);

bool convert_request(opkiln_client *client, const opkiln_request *given, enum needs needs,
                     struct checked *checked, struct error *err);

/* Replaces the operands of a request that has been started. */
bool convert_operands(const opkiln_client *client, struct request *request,
                      const opkiln_value *inputs, const opkiln_tensor *out, enum needs needs,
                      struct error *err);
