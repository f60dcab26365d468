/* From the public structs to a checked request. Any thread. Private to libopkiln. */
#pragma once

#include "clients/c/client.h"
#include "ops/plan/request.h"

/* NEEDS_PLAN takes descriptions too, and unless the request is static, the record for dynamic
 * calls. */
enum needs { NEEDS_DATA, NEEDS_DESCRIPTIONS, NEEDS_PLAN, NEEDS_INPUTS_ONLY };

/* A request, and where its record is from. It borrows the caller's strings. */
struct checked {
    const struct cached_record *entry; /* NULL for an expression */
    struct request request;
    struct lone_expression lone;
};

bool convert_request(opkiln_client *client, const opkiln_request *given, enum needs needs,
                     struct checked *checked, struct error *err);

/* Replaces the operands of a request that has been started. */
bool convert_operands(const opkiln_client *client, struct request *request,
                      const opkiln_value *inputs, const opkiln_tensor *out, enum needs needs,
                      struct error *err);

/* `reshape_type` is its operand's in the record, or NULL. */
bool convert_tensor(const opkiln_tensor *tensor, const char *reshape_type, enum needs needs,
                    struct view *view, struct error *err);
