/* The records that requests are admitted by, read from the registry into memory so that the loop
 * never waits for them. Loop thread. Zero-initialise it. */
#pragma once

#include "ops/record.h"

struct catalog {
    struct record **records;
    int n_records;
};

bool catalog_load(struct catalog *catalog, const char *registry_path, struct error *err);
void catalog_fini(struct catalog *catalog);

/* NULL, with a message that lists the operators. */
const struct record *catalog_find(const struct catalog *catalog, const char *name,
                                  struct error *err);
