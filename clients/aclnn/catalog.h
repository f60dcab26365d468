/* Checks a call's dtypes against the catalogue that OPKILN_ACLNN_CATALOG names. Any thread. */
#pragma once

#include "parameters.h"

/* libopkiln checks only the dtype that a call computes in, but a product line limits each
 * argument's own dtype. Returns false, with a message, if the record does not list one of them.
 * `is_admitted` is true if opkiln_prepare() has accepted the request. */
bool catalog_lists_dtypes(opkiln_client *client, const struct operator_entry *entry,
                          const union argument *arguments, const opkiln_request *request,
                          bool is_admitted);
