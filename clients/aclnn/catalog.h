/* The catalogue that OPKILN_ACLNN_CATALOG names. Any thread. */
#pragma once

#include "status.h"

/* Refuses a name that the registry lacks, but for those of catalogs/, which it imports. */
aclError catalog_find(const char *function, opkiln_client *client, const char *name);
