/* Operator records, in `registry.db`. This is users' data: it is written synchronously, migrated
 * and never discarded. One thread at a time; every call may wait for the disk. */
#pragma once

#include "base/error.h"

#define BUILTIN_CATALOG "builtin"

struct registry;

/* Creates or migrates the file, and brings the built-in catalogue up to this build's. Refuses, and
 * leaves alone, a file that is damaged or from a newer release. NULL on failure. */
struct registry *registry_open(const char *path, struct error *err);
void registry_close(struct registry *registry);

/* Passes each record's JSON to `visit`, in order of registration, until one fails. */
bool registry_each(struct registry *registry, const char *catalog,
                   bool (*visit)(void *context, const char *definition, struct error *err),
                   void *context, struct error *err);
