/* The catalogue that OPKILN_ACLNN_CATALOG names. Any thread. */
#pragma once

#include "executor.h"

/* Refuses a name that the registry lacks, but for those of catalogs/, which it imports. */
aclError catalog_find(const char *function, opkiln_client *client, const char *name);

/* A record admits the dtype that a call computes in, but a product line limits each argument's own.
 * False, with a message, if one is not in the record. `is_admitted` tells that the request has been
 * prepared. */
bool catalog_lists_dtypes(opkiln_client *client, const struct operator_row *row,
                          const union argument *arguments, const opkiln_request *request,
                          bool is_admitted);
