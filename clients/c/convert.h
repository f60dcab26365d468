/* From the public structs to a checked request. Any thread. Private to libopkiln. */
#pragma once

#include "clients/c/client.h"
#include "ops/request.h"

enum needs { NEEDS_DATA, NEEDS_DESCRIPTIONS, NEEDS_INPUTS_ONLY };

/* Fetches the operator's record if need be, and returns its entry; NULL on failure. */
const struct cached_record *convert_request(opkiln_client *client, const opkiln_request *given,
                                            enum needs needs, struct request *request,
                                            struct error *err);

/* Replaces the operands of a request that has been started. */
bool convert_operands(struct request *request, const opkiln_value *inputs, const opkiln_tensor *out,
                      enum needs needs, struct error *err);
