/* Finds the catalogues that a name stands for, and explains an operator's name that is not in them.
 * Private to registry/store/. */
#pragma once

#include "registry/store/connection.h"

/* The catalogues that a query sees: these two ids, which may be the same. */
struct scope {
    int64_t first;
    int64_t last;
};

/* NULL names `builtin` and `user`. The message for an unknown one lists the catalogues. */
bool scope_find(struct registry *registry, const char *catalog, struct scope *scope,
                struct error *err);

/* Says that there is no such operator in the catalogue, and what may have been meant. False. */
bool fail_unknown_operator(struct registry *registry, const char *catalog, struct scope scope,
                           const char *op, struct error *err);
