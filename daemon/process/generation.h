/* The daemon's side of the generation file (proto/generation.h). Main thread. */
#pragma once

#include "base/error.h"

struct generation {
    int reader; /* read-only, for clients to map */
    int writer;
};

#define NO_GENERATION { -1, -1 }

/* Takes over the file at `path`, or for NULL makes one in memory. It raises the counter, since the
 * registry may have changed while no daemon ran, as it does in an upgrade. */
bool generation_open(struct generation *generation, const char *path, bool is_on_demand,
                     struct error *err);
void generation_close(struct generation *generation);

/* Makes clients fetch their records again. */
bool generation_raise(struct generation *generation, struct error *err);

/* The same for the clients of an earlier daemon's file, if that is still there. */
void generation_raise_at(const char *path);
