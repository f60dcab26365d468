/* Holds a call's dtypes to the catalogue that OPKILN_ACLNN_CATALOG names. Any thread. */
#pragma once

#include "parameters.h"

/* A record admits the dtype that a call computes in, but a product line limits each argument's own.
 * False, with a message, if one is not in the record. `is_admitted` tells that the request has been
 * prepared. */
bool catalog_lists_dtypes(opkiln_client *client, const struct operator_entry *entry,
                          const union argument *arguments, const opkiln_request *request,
                          bool is_admitted);
