/* The catalogues of the product lines, which the library carries. Any thread. */
#pragma once

#include "status.h"

/* Refuses a catalogue that the registry lacks, but for those of catalogs/, which it imports. */
aclError product_line_find(const char *function, opkiln_client *client, const char *name);
