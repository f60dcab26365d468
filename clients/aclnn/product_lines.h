/* The catalogues of the product lines, which are embedded in the library. Any thread. */
#pragma once

#include "status.h"

/* Makes sure that the registry has the catalogue. A missing one is imported if it is a product line
 * of catalogs/, and is otherwise refused. */
aclError product_line_find(const char *function, opkiln_client *client, const char *name);
