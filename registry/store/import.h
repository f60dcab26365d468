/* The import that opening the registry needs; change.h has the one for users. Private to
 * registry/store/. */
#pragma once

#include "registry/store/registry.h"

/* Replaces the records of `builtin` with this build's, within the caller's transaction. */
bool import_builtins(struct registry *registry, struct error *err);
