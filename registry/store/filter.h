/* Turns a filter into SQL. Private to registry/store/. */
#pragma once

#include "registry/read/spelling.h"
#include "registry/store/connection.h"
#include "registry/store/query.h"

enum { MAX_FILTER_VALUES = 32 };

/* Sets `value` to the next of a filter's values, and moves `*rest` on: to NULL after the last. A
 * comma inside a pattern's brackets, or after a backslash, parts nothing. */
void filter_next_value(const char **rest, struct name *value);

/* Prepares `before`, then a condition on the table `record`, then `after`. Any parameters of
 * `before` must be numbered, and are left unbound. NULL on failure. */
sqlite3_stmt *filter_prepare(struct registry *registry, const char *before,
                             const struct filter *filter, const char *after, struct error *err);
